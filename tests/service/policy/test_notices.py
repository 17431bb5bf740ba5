from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from dyme.concepts.lists import BadList
from dyme.concepts.semantic.embedder import EmbedderUnavailable
from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.policy.notices.notice import Submission
from tests.service.records import (
    KING,
    MODEL,
    OFFICER,
    SIMBA,
    TIMON,
    actions,
    clock,
    entries,
    invoked,
    sleep_until,
    state,
    upload,
)

ONLY_SIMBA = "brand,series,character,aliases\nDisney,The Lion King,Simba,Kopazu\n"


def test_an_upload_is_in_force_in_every_process_when_it_returns(desk, open_process):
    other = open_process()
    assert invoked(other, "Simba and a zebra") == []
    notice = upload(desk, reference="DMCA-1", claimant="Disney")
    assert invoked(other, "Simba and a zebra") == ["Simba"]
    assert other.policies.current().version == notice.policy_version == 1
    assert state(other, SIMBA) == "blocked"
    assert other.notices.original(notice) == KING.encode()


def test_a_list_with_one_bad_row_changes_nothing(desk):
    with pytest.raises(BadList, match="row 3"):
        upload(desk, "name,match\nSimba,named\nTimon,sometimes\n")
    assert (desk.policies.current().version, desk.notices.newest(), actions(desk)) == (0, [], [])


def test_the_same_file_twice_is_one_notice_even_at_the_same_moment(desk, open_process):
    with ThreadPoolExecutor() as pool:
        notices = list(pool.map(upload, [desk, open_process(), desk]))
    assert len({notice.id for notice in notices}) == desk.policies.current().version == 1
    assert sum("already uploaded" in "".join(notice.warnings) for notice in notices) == 2


def test_the_same_file_from_another_claimant_outlives_the_first_claim(desk):
    first, _ = upload(desk, claimant="Disney"), upload(desk, claimant="Pixar")
    desk.notices.withdraw(first.id, OFFICER)
    assert invoked(desk, "Simba") == ["Simba"]


def test_withdrawal_lifts_only_what_no_other_notice_covers(desk):
    both, simba = upload(desk), upload(desk, ONLY_SIMBA)
    assert invoked(desk, "Kopazu and Timon") == ["Simba", "Timon"]
    assert desk.notices.withdraw(both.id, OFFICER).status == "withdrawn"
    assert invoked(desk, "Kopazu and Timon") == ["Simba"]
    assert (state(desk, SIMBA), state(desk, TIMON)) == ("blocked", "lifted")

    desk.notices.withdraw(both.id, OFFICER)
    assert desk.policies.current().version == 3
    desk.notices.withdraw(simba.id, OFFICER)
    assert upload(desk).id != both.id
    assert invoked(desk, "Kopazu and Timon") == ["Timon"]
    with pytest.raises(NotFound):
        desk.notices.withdraw("ntc_\0", OFFICER)


def test_an_amendment_is_one_version_and_can_be_repeated(desk):
    old = upload(desk)
    new = upload(desk, ONLY_SIMBA, replaces=old.id)
    assert upload(desk, ONLY_SIMBA, replaces=old.id).id == new.id
    assert desk.policies.current().version == 2
    assert invoked(desk, "Simba and Timon") == ["Simba"]
    assert desk.notices.get(old.id).replaced_by == new.id
    with pytest.raises(Invalid, match="has not ended"):
        upload(desk, "Elsa", replaces=old.id)
    with pytest.raises(Conflict, match=new.id):
        desk.notices.withdraw(old.id, OFFICER)


def test_a_date_takes_force_with_no_process_running(desk, open_process):
    notice = upload(desk, effective_at=clock(desk, 1).replace(tzinfo=None))
    later = upload(desk, "Elsa", effective_at=clock(desk, 3600))
    assert (invoked(desk, "Elsa"), state(desk, "elsa")) == ([], "scheduled")
    sleep_until(desk, notice.effective_at)
    with open_process().policies.held() as (_, policy):
        assert (SIMBA in policy.hierarchy, "elsa" in policy.hierarchy) == (True, False)
    assert invoked(desk, "Simba") == ["Simba"]
    assert actions(desk).count("notice.effective") == 1
    assert desk.notices.get(later.id).status == "scheduled"


def test_a_notice_stands_until_its_amendment_takes_effect(desk):
    first = upload(desk)
    postponed = upload(desk, "Elsa", replaces=first.id, effective_at=clock(desk, 3600))
    assert invoked(desk, "Timon, Elsa") == ["Timon"]
    with pytest.raises(Conflict, match=postponed.id):
        upload(desk, "Olaf", replaces=first.id)
    last = upload(desk, "Mufasa", replaces=postponed.id, effective_at=clock(desk, 0.5))
    sleep_until(desk, last.effective_at)
    assert invoked(desk, "Timon, Elsa, Mufasa") == ["Mufasa"]
    assert [n.status for n in desk.notices.newest()] == ["in_force", "replaced", "replaced"]


def test_a_date_in_the_past_is_recorded_as_now(desk):
    notice = upload(desk, effective_at=datetime(2001, 1, 1, tzinfo=UTC))
    assert (notice.status, notice.effective_at) == ("in_force", notice.received_at)


def test_a_list_given_at_start_is_never_uploaded_again(desk, open_process, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(KING)
    desk.notices.upload_once(path)
    (notice,) = desk.notices.newest()
    desk.notices.withdraw(notice.id, OFFICER)
    open_process().notices.upload_once(path)
    assert invoked(desk, "Simba") == []


def test_descriptions_that_cannot_be_matched_are_a_warning(desk):
    notice = upload(desk, "name,description\nSimba,a lion cub who would be king\n")
    assert "descriptions are not" in notice.warnings[0]


def test_neither_an_upload_nor_its_dry_run_waits_for_the_embedder(open_process):
    asked = []

    class Unreachable:
        error = None

        def embed_listed(self, texts):
            asked.append(texts)
            raise EmbedderUnavailable("the hub is away.")

    desk = open_process(embedder=Unreachable(), recent_prompts=lambda limit: ["Simba"])
    text = "name,description\nSimba,a lion cub who would be king\n"
    assert desk.previews.of(Submission(text.encode(), "list.csv")).recent_prompts.matched == 1
    notice = upload(desk, text)
    assert asked == []
    assert invoked(desk, "Simba") == ["Simba"]
    assert "the hub is away" in desk.notices.get(notice.id).warnings[0]


def test_a_dry_run_says_what_would_change_and_changes_nothing(open_process):
    prompts = ["Elsa skating", "Elsa skating", "a scar on a tree", "Timon", "a zebra"]
    desk = open_process(recent_prompts=lambda limit: prompts)
    old = upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA))
    amended = f"{ONLY_SIMBA}Disney,The Lion King,Scar,\nDisney,Frozen,Elsa,\n"
    preview = desk.previews.of(Submission(amended.encode(), "list.csv", replaces=old.id))

    def names(concepts):
        return [concept.name for concept in concepts]

    assert names(preview.new) == ["Scar", "Elsa"]
    assert (names(preview.covered), names(preview.lifted)) == (["Simba"], ["Timon"])
    assert [status.state for status in preview.concepts] == ["erased", "blocked", "blocked"]
    assert "Scar" in names(preview.risky) and "Simba" not in names(preview.risky)
    assert (preview.recent_prompts.checked, preview.recent_prompts.matched) == (5, 3)
    assert preview.recent_prompts.by_concept["disney/frozen/elsa"] == 2
    assert desk.policies.current().version == preview.policy_version == 2


def test_ten_thousand_rows_are_one_version(desk):
    rows = "".join(f"Brand {n % 20}x,Saga {n % 400}x,Hero {n}x\n" for n in range(10_000))
    notice = upload(desk, f"brand,series,character\n{rows}")
    assert (len(notice.hierarchy.leaves), notice.policy_version) == (10_000, 1)
    assert desk.concepts.counts() == {"scheduled": 0, "blocked": 10_000, "erased": 0}
    assert invoked(desk, "Hero 9999x and a zebra") == ["Hero 9999x"]
