from webhook.controller.learn.backlog import Backlog, Update


def test_namespaces_take_turns_and_updates_to_one_history_are_joined():
    backlog = Backlog()
    for number in range(500):
        backlog.put(Update("busy", f"h{number}", "w", observations=[number]))
    backlog.put(Update("quiet", "h", "w", observations=["first"]))
    backlog.put(Update("quiet", "h", "w", observations=["second"]))
    # A check for expiry must not push out what was measured.
    backlog.put(Update("quiet", "h"))

    taken = [backlog.take().observations for _ in range(3)]

    assert taken == [[0], ["first", "second"], [1]]
    assert len(backlog) == 498
