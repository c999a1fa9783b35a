from hypothesis import given
from hypothesis import strategies as st

from policies.core.model.pod_sets import PodSets, read_pod_set
from webhook.cluster.static import StaticSource

KEYS = st.sampled_from(["app", "tier", "track"])
LABELS = st.dictionaries(KEYS, st.sampled_from(["a", "b", ""]))
EXPRESSION = st.fixed_dictionaries(
    {"key": KEYS, "operator": st.sampled_from(["Exists", "DoesNotExist"])}
)


@st.composite
def workloads(draw):
    selector = {"matchLabels": draw(LABELS), "matchExpressions": draw(st.lists(EXPRESSION))}
    return {
        "kind": draw(st.sampled_from(["Deployment", "StatefulSet"])),
        "metadata": {"name": draw(st.sampled_from("uvwxyz"))},
        "spec": {"selector": selector, "template": {"metadata": {"labels": draw(LABELS)}}},
    }


def names(sets):
    return sorted(each.workload for each in sets)


@given(st.lists(workloads(), max_size=12), LABELS)
def test_the_index_finds_what_a_search_of_the_latest_objects_would(manifests, labels):
    source, latest = StaticSource(), {}
    for manifest in manifests:
        source.add(manifest)
        read = read_pod_set(manifest, manifest["kind"])
        latest[read.workload] = read
    every, sets = latest.values(), PodSets("team", source.around("team").providers)

    assert names(sets.selecting(labels)) == names(e for e in every if e.selects(labels))
    for own in every:
        assert sets.of(own.workload) == [own]
        assert names(sets.selected_by(own)) == names(e for e in every if own.selects(e.labels))
