import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.core.model import DELETED
from desktopsync.core.plan import (
    Action,
    Policy,
    Send,
    Step,
    View,
    inherited_tags,
    is_upload_due,
    merge_place,
    plan,
    undoing,
)

views = st.none() | st.builds(View, st.sampled_from("12"), st.frozensets(st.sampled_from("abc")))
quick = settings(derandomize=True, max_examples=400, deadline=None)


def converge(base, local, remote):
    """Carry out the steps on a model: the views afterwards, the actions and what was retired."""
    actions, retired = [], []
    while (base or local or remote) and len(actions) < 5:
        step = plan(base, local, remote, Policy())
        match step.action:
            case Action.NOTHING:
                break
            case Action.DOWNLOAD:
                assert local is None, "a download would overwrite a file"
                base, local = remote, View(remote.version, step.tags)
            case Action.ARRANGE:
                base, local = remote, View(local.version, step.tags)
            case Action.REPLACE:
                retired.append(local)
                base, local = remote, View(remote.version, step.tags)
            case Action.RETIRE:
                retired.append(local)
                base = local = None
            case Action.FORGET:
                assert local is None, "a file would be left with no record"
                base = None
        actions.append(step.action)
    return base, local, actions, retired


@quick
@given(views, views, views)
def test_it_converges_and_a_second_run_does_nothing(base, local, remote):
    base, local, actions, _ = converge(base, local, remote)
    assert len(actions) <= 2
    assert base == remote
    assert local or not remote
    assert converge(base, local, remote)[2] == []


@quick
@given(views, views, views)
def test_no_local_content_is_lost(base, local, remote):
    _, after, _, retired = converge(base, local, remote)
    if local:
        assert local.version in [view.version for view in (after, *retired) if view]


@quick
@given(views, views)
def test_an_untouched_copy_ends_equal_to_the_service(base, remote):
    assert converge(base, base, remote)[1] == remote


@quick
@given(*[st.frozensets(st.sampled_from("abc"))] * 3)
def test_each_tag_follows_the_side_that_changed_it(base, local, remote):
    _, after, actions, _ = converge(View("1", base), View("1", local), View("1", remote))
    assert Action.DOWNLOAD not in actions
    for tag in "abc":
        changer = remote if (tag in remote) != (tag in base) else local
        assert (tag in after.tags) == (tag in changer)


@quick
@given(views)
def test_a_file_that_the_service_was_never_seen_to_have_is_kept(local):
    assert converge(None, local, None)[1:] == (local, [], [])


def view(tags="", place="", version="1"):
    return View(version, frozenset(DELETED if tag == "T" else tag for tag in tags), place)


def test_an_unsaved_base_is_saved_before_anything_more_is_sent():
    sides = view("a"), view("ab"), view("a")
    assert plan(*sides, Policy(sends=True)).action is Action.NOTHING
    assert plan(*sides, Policy(sends=True, base_unsaved=True)).action is Action.ARRANGE


@pytest.mark.parametrize(
    ("policy", "changed", "deleted"),
    [
        (Policy(), Action.REPLACE, Action.RETIRE),
        (Policy(keeps_edits=True), Action.REFUSE, Action.RELEASE),
        (Policy(sends=True), Action.RECONCILE, Action.RECONCILE),
    ],
)
def test_what_becomes_of_an_edit_when_the_service_changes(policy, changed, deleted):
    base, edited, newer = View("1"), View("edited"), View("2")
    assert plan(base, edited, newer, policy).action is changed
    assert plan(base, edited, None, policy).action is deleted
    assert plan(base, base, newer, policy).action is Action.REPLACE
    assert plan(base, base, None, policy).action is Action.RETIRE


def test_a_move_can_be_sent_before_an_edit():
    sides = view(place="Shared"), view(place="Own", version="edited"), view(place="Shared")
    assert plan(*sides, Policy(sends=True, moves=True)).sends == (Send.UPDATE, Send.RELOCATE)
    first = Policy(sends=True, moves=True, moves_first=True)
    assert plan(*sides, first).sends == (Send.RELOCATE, Send.UPDATE)


def test_a_retag_leaves_out_private_tags_and_never_marks_for_deletion():
    policy = Policy(sends=True, private=frozenset("pq"))
    step = plan(view("aq"), view("bpT"), view("aq"), policy)
    assert (step.sends, step.add, step.remove) == ((Send.RETAG,), {"b"}, {"a"})


@pytest.mark.parametrize(
    ("local", "remote", "policy", "place"),
    [
        ("Here", "Old", Policy(), "Old"),
        ("Here", "Old", Policy(moves=True), "Here"),
        ("Old", "There", Policy(moves=True, conflicts="prefer-local"), "There"),
        ("Here", "There", Policy(moves=True), "There"),
        ("Here", "There", Policy(moves=True, conflicts="prefer-local"), "Here"),
    ],
)
def test_a_place_follows_the_side_that_moved(local, remote, policy, place):
    assert merge_place("Old", local, remote, policy) == place


def test_an_inherited_file_keeps_its_flags_but_sends_nothing_to_the_trash():
    assert inherited_tags(view(), view("aT"), view("b"), Policy()) == view("abT").tags
    assert inherited_tags(view(), view("aT"), view("b"), Policy(sends=True)) == view("ab").tags
    assert inherited_tags(view(), view(), view("T"), Policy(sends=True)) == {DELETED}


@pytest.mark.parametrize(
    ("tags", "copies", "tried", "due"),
    [
        ("", [], False, True),
        ("", ["Work"], False, True),
        ("", ["Inbox"], False, False),
        ("T", [], False, False),
        ("T", [], True, True),
        ("", ["Work"], True, False),
    ],
)
def test_a_new_message_is_uploaded_once(tags, copies, tried, due):
    assert is_upload_due(view(tags, "Inbox"), copies, tried=tried) is due


@pytest.mark.parametrize(("wholly", "tags"), [(False, "ap"), (True, "bp")])
def test_an_undone_step_goes_back_to_the_services_place(wholly, tags):
    step = Step(Action.NOTHING, view("apT").tags, "Trash", (Send.RELOCATE,))
    undone = undoing(step, view("b", "Inbox"), frozenset("p"), wholly=wholly)
    assert undone == Step(Action.ARRANGE, frozenset(tags), "Inbox")
