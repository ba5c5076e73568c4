import pytest

from imvc.bench.plugins.references import Form, parse_reference, without_class


@pytest.mark.parametrize(
    ("text", "parts", "bare"),
    [
        ("hsacc", (Form.NAME, "hsacc", ""), "hsacc"),
        ("lab/my.py:Mine", (Form.FILE, "lab/my.py", "Mine"), "lab/my.py"),
        (r"C:\lab\my.py:A.B", (Form.FILE, r"C:\lab\my.py", "A.B"), r"C:\lab\my.py"),
        (r"C:\lab\my.py", (Form.FILE, r"C:\lab\my.py", ""), r"C:\lab\my.py"),
        ("lab.my : Mine", (Form.MODULE, "lab.my", "Mine"), "lab.my : Mine"),
        (r"C:\Theirs.TOML", (Form.PROGRAM, r"C:\Theirs.TOML", ""), r"C:\Theirs.TOML"),
        ("__main__:Mine", (Form.MEMORY, "__main__", "Mine"), "__main__:Mine"),
    ],
)
def test_each_form_is_taken_apart(text, parts, bare):
    assert parse_reference(text) == (text, *parts)
    assert without_class(text) == bare
