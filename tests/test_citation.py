import tomllib


def test_the_citation_names_this_version(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (checkout / "CITATION.cff").read_text("utf-8").splitlines()
    assert f"version: {project['version']}" in lines
