from hypothesis import given
from hypothesis import strategies as st

from sensorgate.delivery.commit_status import coverage, judge
from sensorgate.model import gate
from sensorgate.model.round import Round
from sensorgate.policy.types import Delivery, Policy

GATES = [gate.CLEAN, gate.CLEAN, gate.DISABLED, gate.BLOCKING_FAILURE, gate.STUCK, gate.ENGINE_FAILED, None]
PLAYED = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.sampled_from(GATES)), min_size=1)


@given(PLAYED, st.sampled_from(list(Delivery)))
def test_green_and_red_need_a_round_on_that_tree_and_a_later_round_is_always_newer(played, mode):
    rounds = [
        Round(
            round_id=str(at),
            execution_id="e",
            stage=stage,
            started_at=f"{at:04}",
            deadline="9",
            tree_digest=tree,
            external_review=True,
            gate=exit_,
        )
        for at, (stage, tree, exit_) in enumerate(played)
    ]
    policy = Policy(source="", sensors={}, delivery=mode)
    covered = coverage(rounds, policy, None, final=False)
    last_on_x = {round_.stage: round_.gate for round_ in rounds if round_.tree_digest == "x"}
    state = judge(covered, "x")[0]
    if state == "success":
        assert last_on_x[covered.closing[0].stage].action == "advance"
    if state == "failure":
        assert {gate.BLOCKING_FAILURE, gate.STUCK} & set(last_on_x.values())
    assert judge(covered, "unseen")[0] == "pending"
    if len(rounds) > 1:
        assert covered.age > coverage(rounds[:-1], policy, None, final=False).age
