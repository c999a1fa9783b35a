from webhook.measuring.track import Track

ORIGIN = 1_800_000_000


def test_a_long_run_keeps_its_peak_and_its_span_in_few_samples():
    track = Track(ORIGIN)
    for poll in range(5000):
        track.add(ORIGIN + 15 * poll, 15, 100, 900 if poll == 1234 else 60)

    memory = track.samples(15).memory

    assert len(memory) <= 64
    assert max(each.value for each in memory) == 900
    assert memory[-1].at == ORIGIN + 15 * 4999


def test_a_sample_that_is_served_again_counts_once():
    track = Track(ORIGIN)
    for offset in (0, 0, 15, 15, 0):
        track.add(ORIGIN + offset, 15, 100, 60)

    assert [each.at - ORIGIN for each in track.samples(15).cpu] == [0, 15]
