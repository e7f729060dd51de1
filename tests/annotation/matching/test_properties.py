"""What holds for any broadcast, however its evidence is muddled."""

from hypothesis import given
from hypothesis import strategies as st

from tests.annotation.matching.meet import BOOK, FINAL, bib, caption, clip, match, outcome, vault

ROWS = {row.score_id: row for row in BOOK}


@st.composite
def broadcasts(draw):
    """Clips and captions. Most evidence in a clip is of one row of the book, so that matches and rivals are common."""
    clips, captions = [], []
    for number in range(draw(st.integers(1, 6))):
        start, row = 20 * number, draw(st.sampled_from(BOOK))
        hers_or_anybodys = st.sampled_from([row] * 2 * len(BOOK) + BOOK)
        clips.append(
            clip(
                start,
                *(bib(other.bib) for other in draw(st.lists(hers_or_anybodys, max_size=1))),
                apparatus=draw(hers_or_anybodys).apparatus,
                stage=draw(st.sampled_from([FINAL, FINAL, "qualification", None])),
                video=draw(st.sampled_from(["a.mp4", "a.mp4", "b.mp4"])),
                seconds=draw(st.sampled_from([10, 10, 4])),
                bib=draw(st.sampled_from(["", "", "", row.bib])),
            )
        )
        for other in draw(st.lists(hers_or_anybodys, max_size=2)):
            first = start + draw(st.sampled_from([-3, 0, 8, 11]))
            captions.append(
                caption(first, first + 3, other.athlete + draw(st.sampled_from(["", f"|{other.total:.3f}"])))
            )
    return clips, captions


@given(broadcasts())
def test_a_score_goes_to_one_clip_of_its_apparatus_and_round(broadcast):
    clips, captions = broadcast
    rows = match(*clips, *captions)
    assert all((row.status == "matched") == bool(row.score_id) for row in rows)
    matches = [(one, ROWS[row.score_id]) for (one, _), row in zip(clips, rows, strict=True) if row.score_id]
    assert len({score.score_id for _, score in matches}) == len(matches)
    for one, score in matches:
        assert score.apparatus == one.apparatus
        assert one.stage in (None, score.stage)
        assert one.bib in ("", score.bib)


@given(broadcasts(), st.randoms(use_true_random=False))
def test_the_order_of_clips_captions_and_scores_does_not_matter(broadcast, rng):
    clips, captions = broadcast

    def decisions(*parts):
        rows = match(*parts[0], *parts[1], book=parts[2])
        return {row.clip_id: (row.status, row.score_id, row.athlete, row.confidence) for row in rows}

    assert decisions(clips, captions, BOOK) == decisions(*(rng.sample(p, len(p)) for p in (clips, captions, BOOK)))


@given(st.permutations([row for row in BOOK if row.stage == FINAL]), st.booleans())
def test_the_one_score_left_over_is_not_given_to_the_one_clip_left_over(rows, shows_her_bib):
    left, *others = rows
    typed = [clip(40 * n, apparatus=r.apparatus, bib=r.bib, attempt=r.attempt) for n, r in enumerate(others)]
    # Her bib may be shown only where it fits two scores: her two vaults, or 68 and 89.
    tracks = [bib(left.bib)] if shows_her_bib and (left.attempt or left.bib in ("68", "89")) else []
    *taken, last = outcome(*typed, clip(0, *tracks, apparatus=left.apparatus, video="b.mp4"))
    assert taken == [row.score_id for row in others]
    assert last == ("ambiguous" if tracks else "unmatched")


@given(broadcasts())
def test_typing_in_the_clips_of_another_video_makes_no_match(broadcast):
    clips, captions = broadcast
    elsewhere = vault(1000, bib="412", attempt=1, video="c.mp4"), clip(1020, bib="89", video="c.mp4")
    before, after = outcome(*clips, *captions), outcome(*clips, *elsewhere, *captions)
    assert all(now == was for was, now in zip(before, after, strict=False) if now in ROWS)
