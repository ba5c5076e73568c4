# The hooks run the tools of the development install, so they download nothing.
# With that environment active, enable them with: pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: system
        types_or: [python, pyi, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format --check --force-exclude
        language: system
        types_or: [python, pyi, jupyter, markdown]
      - id: lint-imports
        name: import contracts
        entry: lint-imports --no-cache
        language: system
        files: ^(bench/|datasets/|methods/|pyproject\.toml$)
        pass_filenames: false
      - id: api-page
        name: docs/api.md is up to date
        entry: python .ci/api_page.py --check
        language: system
        files: ^(bench/|datasets/|methods/|docs/api\.md$|\.ci/api_page\.py$)
        pass_filenames: false
