"""Crossing the code of one version of a Rust file with the tests of another."""

from hypothesis import given
from hypothesis import strategies as st

from sensorgate.catalog.rust.graft import graft

CODE = [
    b"fn a() {}",
    b"/// Doc.\npub fn b() -> u8 { 1 }",
    b'const S: &str = "#[test]";',
    b"#[cfg(not(test))]\nfn c() {}",
]
TESTS = [
    b"#[test]\nfn t() {}",
    b"#[ignore]\n#[tokio::test]\nasync fn u() {}",
    b"#[cfg(test)]\nmod tests {\n    fn helper() {}\n}",
    b"#[cfg(all(unix, test))]\nuse std::fs;",
]
versions = st.lists(st.sampled_from(CODE + TESTS), unique=True)


@given(versions, versions, st.sampled_from([b"%s", b"//! Top.\nmod inner {\n%s\n}\n"]))
def test_the_result_has_the_code_of_the_first_and_the_tests_of_the_second(first, second, frame):
    crossed = graft(frame % b"\n\n".join(first), frame % b"\n\n".join(second))
    assert [crossed.count(item) for item in CODE] == [item in first for item in CODE]
    assert [crossed.count(item) for item in TESTS] == [item in second for item in TESTS]
    assert crossed.count(b"mod inner {") == frame.count(b"mod inner {")


def test_an_edit_to_only_one_half_leaves_that_version_whole():
    old = b"#[test]\nfn t() { 1; }\n\nfn a() { 1; }\n"
    new_code, new_test = old.replace(b"a() { 1", b"a() { 2"), old.replace(b"t() { 1", b"t() { 2")
    assert (graft(new_code, old), graft(new_test, old)) == (new_code, old)


def test_a_test_that_lost_its_attribute_is_not_defined_twice():
    crossed = graft(b"fn a() { 2; }\nfn t() {}\n", b"fn a() { 1; }\n#[test]\nfn t() {}\n")
    assert crossed.split() == b"fn a() { 2; } #[test] fn t() {}".split()
