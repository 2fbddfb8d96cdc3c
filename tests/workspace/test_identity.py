"""One repository has one name, however it was cloned, and the name never holds a credential."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorgate.basics.names import is_repository
from sensorgate.workspace.git.identity import name_in


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/team/shop.git",
        "https://user:hunter2@EXAMPLE.com/team/shop/",
        "https://user:hun/ter@2@example.com:8443/team/shop?token=hunter2",
        "ssh://git@example.com:2222/team/shop.git",
        "git@example.com:team/shop.git",
        "example.com:/team/shop",
    ],
)
def test_every_form_of_a_remote_gives_one_name(url):
    assert name_in(url) == "example.com/team/shop"


@pytest.mark.parametrize("url", ["/srv/shop.git", "../shop", "file:///srv/shop.git", "./a:b", "https://[oops/shop"])
def test_a_folder_or_a_broken_url_gives_none(url):
    assert name_in(url) is None


def test_paths_that_cannot_be_names_stay_apart():
    assert name_in("https://example.com/My%20Shop") != name_in("https://example.com/My%2520Shop")


@given(st.sampled_from(["https://example.com/", "git@example.com:", ""]), st.text())
def test_any_remote_gives_a_valid_name_or_none(start, rest):
    name = name_in(start + rest)
    assert name is None or is_repository(name)
