from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.core.plan import Action, Policy, View, plan

views = st.none() | st.builds(View, st.sampled_from("12"), st.frozensets(st.sampled_from("abc")))
quick = settings(derandomize=True, max_examples=400, deadline=None)


def settle(base, local, remote):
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
    base, local, actions, _ = settle(base, local, remote)
    assert len(actions) <= 2
    assert base == remote
    assert local or not remote
    assert settle(base, local, remote)[2] == []


@quick
@given(views, views, views)
def test_no_local_content_is_lost(base, local, remote):
    _, after, _, retired = settle(base, local, remote)
    if local:
        assert local.version in [view.version for view in (after, *retired) if view]


@quick
@given(views, views)
def test_an_untouched_copy_ends_equal_to_the_service(base, remote):
    assert settle(base, base, remote)[1] == remote


@quick
@given(*[st.frozensets(st.sampled_from("abc"))] * 3)
def test_each_tag_follows_the_side_that_changed_it(base, local, remote):
    _, after, actions, _ = settle(View("1", base), View("1", local), View("1", remote))
    assert Action.DOWNLOAD not in actions
    for tag in "abc":
        changer = remote if (tag in remote) != (tag in base) else local
        assert (tag in after.tags) == (tag in changer)


@quick
@given(views)
def test_a_file_that_the_service_was_never_seen_to_have_is_kept(local):
    assert settle(None, local, None)[1:] == (local, [], [])
