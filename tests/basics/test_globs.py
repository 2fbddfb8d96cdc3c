"""The policy's globs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wcmatch import glob

from sensorgate.basics import globs, paths


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("*.py", ["a.py", "x/y/a.py", ".hidden/.a.py", "x\ny/a.py"], ["a.pyc", "a.py/b", "A.PY", "a.py\n"]),
        ("src/*.py", ["src/a.py"], ["src/x/a.py", "x/src/a.py"]),
        ("src/**/*.py", ["src/a.py", "src/x/y/a.py"], ["srcs/a.py"]),
        ("**/*.{py}", ["a.py"], ["a.{py}"]),
        ("{a,b/{c,d}}/*.x", ["a/1.x", "b/d/1.x"], ["b/1.x"]),
        ("/top.txt", ["top.txt"], ["x/top.txt"]),
        ("./top.txt", ["top.txt"], ["x/top.txt"]),
        ("vendor/", ["vendor/a", "vendor/x/b"], ["vendors/a"]),
        ("a?[0-9].c", ["ab1.c"], ["a/1.c"]),
    ],
)
def test_globs(pattern, yes, no):
    assert list(filter(paths.matcher((pattern,)), yes + no)) == paths.matching((pattern,), yes + no) == yes


pieces = st.sampled_from(["a", "b", ".a", "*", "?", "[ab]", "[!a]", "[a-b]", "{a,b}", "{a,{b,*}}", "\\*"])
segments = st.lists(pieces, min_size=1, max_size=3).map("".join).filter(lambda s: "**" not in s and "*}" not in s[:-2])
names = st.sampled_from(["a", "b", "ab", "aab", "ba", ".a", "*", "a.a"])


@settings(max_examples=300)
@given(st.lists(segments | st.just("**"), min_size=1, max_size=6), st.lists(st.lists(names, min_size=1, max_size=6)))
def test_globs_agree_with_a_general_library(parts, candidates):
    pattern, flags = "/".join(parts), glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE
    files = ["/".join(candidate) for candidate in candidates]
    if "*{a,{b,*}}" not in pattern:
        expected = glob.globfilter(files, pattern, flags=flags)
        assert list(filter(paths.matcher((pattern,)), files)) == paths.matching((pattern,), files) == expected


@given(st.text("ab[]{}*?!,-\\", min_size=1))
def test_an_escaped_name_matches_itself_alone(name):
    assert paths.matching((globs.escape(name),), [name, f"{name}a", "c"]) == [name]


def test_braces_that_would_explode_are_refused():
    with pytest.raises(ValueError, match="1,000"):
        paths.matcher(("{a,b}" * 30,))


def test_many_double_stars_do_not_backtrack():
    """With backtracking, the first path alone would take years."""
    deep = "a/" * 100
    assert paths.matching(("**/a/" * 30 + "x/*.py",), [f"{deep}b.py", f"{deep}x/b.py"]) == [f"{deep}x/b.py"]


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("src/old", ["src/old", "src/old/x/a.py"], ["src/older/a.py", "x/src/old/a.py"]),
        ("vendor", ["vendor/a", "x/vendor/y/a"], ["vendors/a"]),
        ("packages/*/{dist,out}", ["packages/a/dist/b", "packages/a/out/b"], ["packages/dist/b"]),
        ("src/*", ["src/a"], ["src/x/a"]),
        (".", ["a", "x/a"], []),
    ],
)
def test_a_plain_name_may_be_a_folder(pattern, yes, no):
    assert paths.matching(globs.with_folders((pattern,)), yes + no) == yes
