from itertools import count

from desktopsync.core.errors import ItemRejected


def test_a_dismissed_message_stays_so_while_only_the_numbers_in_the_refusal_change(world):
    numbers, words = count(), ["Corrupt"]

    def refuse(_, about):
        said = f'The server said "{words[0]} [09:{next(numbers)}] (request a{next(numbers)}f)".'
        return getattr(about, "id", 0) == "000002" and ItemRejected(said)

    world.services["a"].before = refuse
    assert world.reaches(world.sync("a")).failed == 1
    world.engine.dismiss(world.engine.reports.problems()[0].id)
    world.restart()
    assert world.reaches(world.sync("a")).failed == 0
    report = world.reaches(world.engine.verify("a")[0].id).report
    assert (report.counts, report.faults) == ({"intact": 2, "not copied and dismissed": 1}, 0)
    words[0] = "Too large"
    assert world.reaches(world.sync("a")).failed == 1
