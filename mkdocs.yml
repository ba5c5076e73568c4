site_name: imvc-bench
theme: readthedocs
hooks: [.ci/manual.py]
validation:
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn
not_in_nav: |
  /methods/*.md
  /reports/
nav:
  - Start: index.md
  - tutorial.md
  - leaderboard.md
  - paper.md
  - running.md
  - tuning.md
  - experiments.md
  - statistics.md
  - methods/README.md
  - write-a-method.md
  - datasets.md
  - own-data.md
  - cluster.md
  - distributed.md
  - reproduction.md
  - performance.md
  - store.md
  - api.md
  - development.md
