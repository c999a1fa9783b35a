import pytest

from policies.core.model.selectors import parse_selector, read_selector


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("pool=batch", True),
        (" pool == batch ,\n example.com/cores > 8", True),
        ("pool=web", False),
        ("pool!=web,zone!=a", True),
        ("pool in (web, batch),!gpu", True),
        ("pool notin (web,batch)", False),
        ("pool,gpu", False),
        ("example.com/cores<8", False),
        ("role=", True),
    ],
)
def test_selectors(text, matches):
    labels = {"pool": "batch", "example.com/cores": "16", "role": ""}

    assert parse_selector(text).matches(labels) == matches


@pytest.mark.parametrize("text", ["pool: batch", "pool=a b", "pool in (a", "a,,b", "=x", "n>x"])
def test_a_bad_selector_is_refused(text):
    with pytest.raises(ValueError, match="is not a label selector"):
        parse_selector(text)


@pytest.mark.parametrize("text", ["", "a=b,c!=d", "a in (b,c),d notin (e,f)", "a,!b", "a>1,b<2"])
def test_a_selector_is_shown_as_it_is_typed(text):
    assert str(parse_selector(text)) == text


def test_a_manifest_needs_both_its_labels_and_its_expressions():
    absent = {"key": "gpu", "operator": "DoesNotExist"}
    selector = read_selector({"matchLabels": {"pool": "batch"}, "matchExpressions": [absent]})

    assert selector.matches({"pool": "batch"})
    assert not selector.matches({"pool": "batch", "gpu": ""})
    assert not selector.matches({})
    assert read_selector(None).matches({})
