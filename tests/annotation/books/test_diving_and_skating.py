"""Layouts unlike those of the real books, each drawn with seeded scores."""

import random
from types import SimpleNamespace

import pytest
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline import parse_books
from aqa_pipeline.annotation.books.merging import merge_book
from aqa_pipeline.annotation.books.pdf.diving import read_diving
from aqa_pipeline.annotation.books.pdf.pages import open_pdf, read_pages
from aqa_pipeline.annotation.books.pdf.skating import read_skating
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.scoring import parse_elements, parse_marks
from aqa_pipeline.base.tables import read_records

PEOPLE = [
    ("Ada", "ALDER", "CAN"),
    ("Mei", "CAO", "CHN"),
    ("Anne Marie", "van BIRCH", "NED"),
    ("Zoé", "CEDAR-ROY", "FRA"),
    ("Ivy", "McELM", "GBR"),
    ("Lucia", "DEL PINO", "ESP"),
]
CODES = ["103B", "201C", "301B", "403B", "5132D", "105B", "203B"]


def rows_in(path):
    with open_pdf(path) as document:
        pages = list(read_pages(path, document, range(1, len(document) + 1)))
    return merge_book(read_diving(pages) + read_skating(pages))


def read(tmp_path, top, lines, per_page=23):
    """Each line maps x to text. `top` stands on every page; pages break anywhere."""
    canvas = Canvas(str(tmp_path / "book.pdf"), pagesize=(760, 600))
    for start in range(0, len(lines), per_page):
        canvas.setFont("Helvetica", 8)
        canvas.drawString(30, 20, f"Printed by Meet Office, page {start // per_page + 1}")
        y = 570
        for line in [*top, *lines[start : start + per_page]]:
            y -= line.get("down", 11)
            for x, text in line.items():
                if x != "down":
                    canvas.drawString(x, y, str(text))
        canvas.showPage()
    canvas.save()
    return rows_in(tmp_path / "book.pdf")


def across(x, step, texts):
    return {x + step * place: text for place, text in enumerate(texts)}


def french(line):
    return {x: str(text).replace(".", ",") if x != "down" else text for x, text in line.items()}


def make_dives(seed, judges=5):
    chance = random.Random(seed)
    for rank, (given, surname, country) in enumerate(PEOPLE, start=1):
        running, dives = 0, []
        for number, code in enumerate(chance.sample(CODES, 5), start=1):
            level = chance.randint(6, 17)
            failed = (rank, number) in ((2, 1), (4, 3))
            marks = [0 if failed else (level + chance.randint(-1, 2)) / 2 for _ in range(judges)]
            if judges == 9:
                net = 0.6 * (sum(sorted(marks[:4])[1:3]) + sum(sorted(marks[4:])[1:4]))
            else:
                net = sum(sorted(marks)[(judges - 3) // 2 :][:3])
            dd = chance.randint(15, 34) / 10
            running += (points := round(dd * net, 2))
            shown = {"dd": f"{dd:.1f}", "net": f"{net:.1f}", "points": f"{points:.2f}", "running": f"{running:.2f}"}
            dives.append(SimpleNamespace(number=number, code=code, marks=[f"{mark:.1f}" for mark in marks], **shown))
        yield SimpleNamespace(rank=rank, given=given, surname=surname, country=country, dives=dives)


def names_above(divers):
    top = [{30: "Riverside Open"}, {30: "Women 3m, Final"}]
    top += [
        {
            50: "Dive",
            200: "Ht",
            220: "DD",
            **across(250, 25, ["J1", "J2", "J3", "J4", "J5"]),
            400: "Total",
            440: "Points",
        }
    ]
    lines = []
    for diver in divers:
        lines.append({30: diver.rank, 45: f"{diver.given} {diver.surname} (2005) -- City of Elmford Diving Club"})
        for dive in diver.dives:
            lines.append(
                {50: dive.code, 80: "Forward 1 1/2 Somersaults", 200: 3, 220: dive.dd, **across(250, 25, dive.marks)}
            )
            lines[-1] |= {400: dive.net, 440: dive.points, 480: dive.running}
    return top, lines


def in_french(divers):
    top = [{30: "Championnat régional de plongeon"}, {30: "Tremplin 3 m - Dames - Finale"}]
    top += [
        {30: "Rang", 60: "Nom", 130: "Prénom", 200: "Club", 300: "Plongeon", 345: "Coef", 380: "Juges", 520: "Points"}
    ]
    lines = []
    for diver in divers:
        for dive in diver.dives:
            lines.append(french({300: dive.code, 345: dive.dd, **across(380, 25, dive.marks), 520: dive.points}))
        lines[-5] |= {30: diver.rank, 60: diver.surname, 130: diver.given, 200: "Stade Nautique"}
    return top, lines


def difficulty_after_marks(divers):
    lines = []
    for diver in divers:
        lines.append({30: f"{diver.given} {diver.surname} ({diver.country})", "down": 16})
        lines.append({30: "Round", 70: "Dive", 120: "Judges", 300: "DD", 340: "Score"})
        for dive in diver.dives:
            marks = [mark.replace(".0", "").replace(".5", "½") for mark in dive.marks]
            lines.append({30: dive.number, 70: dive.code, **across(120, 25, marks), 300: dive.dd, 340: dive.points})
        lines.append({260: "Total", 340: diver.dives[-1].running})
    return [{30: "Girls 3 Meter Final"}], lines


def name_on_every_line(divers):
    top = [{30: "Kunstspringen 3m Damen Finale"}]
    lines = [
        {30: f"{diver.surname} {diver.given}", 160: diver.country, 200: dive.code, 240: dive.dd, 470: dive.points}
        | across(280, 25, dive.marks)
        for diver in divers
        for dive in diver.dives
    ]
    return top, lines


def name_in_the_middle(divers):
    lines = []
    for diver in divers:
        for dive in diver.dives:
            lines.append(
                {200: dive.code, 240: dive.dd, **across(280, 25, dive.marks), 470: dive.points, 520: dive.running}
            )
        lines[-3] |= {30: diver.rank, 50: f"{diver.surname} {diver.given}", 160: diver.country}
    return [{30: "Women's 3m Springboard"}, {30: "Final"}], lines


def round_by_round(divers):
    lines = []
    for number in range(5):
        lines.append({30: f"Women's 3m Final - Round {number + 1}", "down": 20})
        for diver in divers:
            dive = diver.dives[number]
            lines.append({30: diver.rank, 50: f"{diver.surname} {diver.given}", 160: diver.country, 200: dive.code})
            lines[-1] |= {240: dive.dd, **across(280, 25, dive.marks), 470: dive.points, 520: dive.running}
    return [], lines


def under_names(divers, lines_of):
    lines = []
    for diver in divers:
        lines.append({30: diver.rank, 50: f"{diver.given} {diver.surname}", 200: diver.country})
        lines += [line for dive in diver.dives for line in lines_of(dive)]
    return [{30: "Filles B - 3 mètres, Finale"}], lines


def points_before_marks(divers):
    return under_names(divers, lambda d: [across(60, 40, [d.code, d.dd, d.points, d.running, *d.marks])])


def two_decimals_throughout(divers):
    return under_names(divers, lambda d: [across(60, 40, [d.code, *(f"{n}0" for n in (d.dd, *d.marks)), d.points])])


def marks_on_the_next_line(divers):
    top, lines = under_names(divers, lambda d: [{60: d.code, 100: d.dd, 400: d.points}, across(140, 25, d.marks)])
    return top, [line for start in range(0, len(lines), 22) for line in [*lines[start : start + 22], {}, {}, {}]]


def club_before_name(divers):
    lines = []
    for diver in divers:
        lines += [across(300, 30, [dive.code, dive.dd, *dive.marks, dive.points]) for dive in diver.dives]
        lines[-5] |= {30: diver.rank, 50: "Elmford Diving Club", 170: f"{diver.given} {diver.surname}"}
    return [{30: "Flickor 3m Final"}], lines


def told(rows):
    return sorted(
        (sorted(row.athlete.split()), row.attempt, row.code, row.d, parse_marks(row.marks), row.total) for row in rows
    )


def dived(divers):
    return sorted(
        (
            sorted(f"{diver.given} {diver.surname}".split()),
            d.number,
            d.code,
            float(d.dd),
            [*map(float, d.marks)],
            float(d.points),
        )
        for diver in divers
        for d in diver.dives
    )


@pytest.mark.parametrize(
    ("layout", "judges"),
    [
        (names_above, 5),
        (in_french, 5),
        (difficulty_after_marks, 7),
        (name_on_every_line, 3),
        (name_in_the_middle, 7),
        (round_by_round, 5),
        (points_before_marks, 5),
        (two_decimals_throughout, 5),
        (marks_on_the_next_line, 5),
        (club_before_name, 5),
    ],
)
def test_every_dive_is_read_and_verified(tmp_path, layout, judges):
    divers = list(make_dives(0, judges))
    rows = read(tmp_path, *layout(divers), per_page=25)
    assert told(rows) == dived(divers)
    assert {(row.rule, row.apparatus, row.stage, row.discipline, row.status) for row in rows} == {
        ("diving", "3M", "final", "women", "verified")
    }


@pytest.mark.parametrize("names", [["Ada ALDER / Mei CAO"], ["Ada ALDER", "Mei CAO"]])
def test_synchronised_dives(tmp_path, names):
    lines = [{50: name} for name in names]
    for dive in next(make_dives(0, 9)).dives:
        lines.append({50: dive.code, 100: dive.dd, **across(140, 25, dive.marks), 400: dive.points})
    rows = read(tmp_path, [{30: "Haut-vol synchronisé mixte, demi-finale"}], lines)
    assert [(row.athlete, row.apparatus, row.stage, row.discipline, row.status) for row in rows] == [
        ("Ada ALDER / Mei CAO", "10M_SYNCHRO", "semifinal", "mixed", "verified")
    ] * 5


def test_a_misprint_is_a_mismatch_and_a_penalty_is_not(tmp_path):
    divers = list(make_dives(0))
    misprinted, restarted, penalised = divers[0].dives[1:4]
    misprinted.points = "11.11"
    restarted.points = f"*{float(restarted.points) - 6 * float(restarted.dd):.2f}"
    penalised.points = f"{float(penalised.points) - 4:.2f}"
    top, lines = in_french(divers)
    lines[3][560] = "-4,0"
    rows = read(tmp_path, top, lines)
    assert [(row.status, row.penalty) for row in rows[:5]] == [
        ("verified", None),
        ("mismatch", None),
        ("verified", round(6 * float(restarted.dd), 2)),
        ("verified", 4),
        ("verified", None),
    ]


@pytest.mark.parametrize(("layout", "lost"), [(in_french, 0), (name_on_every_line, 1), (name_in_the_middle, 0)])
def test_a_line_that_cannot_be_read_gives_no_dive_a_wrong_round_or_name(tmp_path, layout, lost):
    divers = list(make_dives(3))
    divers[2].dives[lost].code = "???"
    rows = read(tmp_path, *layout(divers))
    assert [row for row in told(row for row in rows if row.status == "verified") if row not in dived(divers)] == []
    assert sum(row.status == "verified" for row in rows) >= 20


def test_a_subtitle_changes_the_round_and_a_name_or_a_club_does_not(tmp_path):
    divers = list(make_dives(0))[:4]
    divers[1].surname, divers[2].given = "TOWER", "M."
    top, lines = names_above(divers)
    top[1] = {30: "Women 1m"}
    lines = [{30: "Preliminary"}, *lines[:12], {30: "Final"}, *lines[12:]]
    rows = read(tmp_path, top, lines, per_page=9)
    assert told(rows) == dived(divers)
    assert [(row.apparatus, row.stage) for row in rows] == [("1M", "qualification")] * 10 + [("1M", "final")] * 10


@pytest.mark.parametrize(("apparatus", "status"), [(None, "partial"), ("3M", "verified")])
def test_dives_under_no_title_are_verified_once_the_event_is_named(tmp_path, apparatus, status):
    read(tmp_path, [], name_on_every_line(list(make_dives(0)))[1])
    parse_books(tmp_path / "book.pdf", tmp_path / "scores.csv", apparatus=apparatus, workers=0)
    assert {row.status for row in read_records(tmp_path / "scores.csv", Score)} == {status}


def test_ranks_that_begin_again_under_an_unknown_title_are_in_doubt(tmp_path):
    divers = list(make_dives(0))
    divers[4].rank, divers[5].rank = 1, 2
    top, lines = name_in_the_middle(divers)
    rows = read(tmp_path, top, [*lines[:20], {30: "Poolside, B"}, *lines[20:]], per_page=40)
    assert [row.status for row in rows] == ["verified"] * 20 + ["partial"] * 10


def make_programmes(seed):
    chance = random.Random(seed)
    for rank, (given, surname, country) in enumerate(PEOPLE, start=1):
        codes = chance.sample(["3Lzq+2T", "2A", "3F<", "CCoSp4", "StSqB", "ChSq1", "LSp3", "3LoTh"], 5)
        elements = [(code, chance.randint(20, 90) / 10, chance.randint(-150, 150) / 100) for code in codes]
        components = [chance.randint(20, 34) / 4 for _ in range(3)]
        d, e = round(sum(base + goe for _, base, goe in elements), 2), round(1.6 * sum(components), 2)
        penalty = rank % 3
        sums = [f"{value:.2f}" for value in (d + e - penalty, d, e, -penalty or 0)]
        yield SimpleNamespace(
            rank=rank, name=f"{given} {surname}", country=country, sums=sums, details=(elements, components)
        )


def details(programme, grades=5):
    elements, components = programme.details
    lines = [
        {
            30: number,
            45: code,
            150: f"{base:.2f}",
            190: f"{goe:.2f}",
            **across(240, 25, [1] * grades),
            520: f"{base + goe:.2f}",
        }
        for number, (code, base, goe) in enumerate(elements, start=1)
    ]
    for name, mark in zip(("Composition", "Présentation", "Habileté de patinage"), components, strict=True):
        lines.append({45: name, 190: "1.60", **across(240, 25, [f"{mark:.2f}"] * 5), 520: f"{mark:.2f}"})
    return lines


def protocols_in_french(programmes):
    lines = []
    for each in programmes:
        total, *parts = each.sums
        lines.append(
            {30: "Rang", 60: "Nom", 200: "Nation", 300: "Éléments", 360: "Composantes", 420: "Déductions", 480: "Total"}
        )
        lines += [{30: each.rank, 60: each.name, 200: each.country, **across(300, 60, [*parts, total])}, *details(each)]
    return [{30: "Trophée des Lacs"}, {30: "DAMES - PROGRAMME LIBRE"}], [french(line) for line in lines]


def components_first(programmes):
    lines = []
    for each in programmes:
        total, d, e, penalty = each.sums
        lines.append({30: f"{each.rank}.", 60: each.name, 200: each.country, "down": 20})
        lines += [across(300, 60, [total, e, d, penalty.lstrip("-")]), *details(each, grades=0)]
    return [{30: "Senior Women Free Skate"}], lines


def sums_at_the_foot(programmes):
    lines = []
    for each in programmes:
        total, d, e, penalty = each.sums
        lines += [{30: each.rank, 60: each.name, 200: each.country, "down": 20}, *details(each)]
        for label, value in (("Total element score", d), ("Components", e), ("Deductions", penalty), ("Total", total)):
            lines.append({400: label, 520: value})
    return [{30: "Ladies Free Skating"}], lines


def sums_with_labels(programmes):
    lines = []
    for each in programmes:
        labelled = map("{}: {}".format, ("TSS", "TES", "PCS", "Deductions"), each.sums)
        lines += [{30: each.rank, 60: each.name, 200: each.country}, across(30, 90, labelled), *details(each)]
    return [{30: "Minimes Dames - Libre"}], lines


def clubs_and_whole_deductions(programmes):
    lines = []
    for each in programmes:
        club = "Individual Member" if each.rank == 4 else "Oak Hill FSC"
        sums = [*each.sums[:3], each.sums[3].removesuffix(".00")]
        lines += [{30: each.rank, 60: f"{each.name}, {club}", 260: each.country} | across(300, 60, sums)]
        lines += details(each)
    return [{30: "Juvenile Girls / Free Skate"}], lines


def elements_described_and_unnumbered(programmes):
    lines = []
    for each in programmes:
        lines.append({30: each.rank, 60: each.name, 200: each.country} | across(300, 60, each.sums))
        lines += [line | {30: "", 90: "Some Words"} if 30 in line else line for line in details(each)]
    return [{30: "Ladies Free Skating"}], lines


def a_list(programmes):
    top = [
        {30: "Women - Free Skating"},
        {30: "Pl.", 60: "Name", 200: "Nation"} | across(300, 50, ["TSS", "TES", "PCS", "CO", "PR", "SK", "Ded."]),
    ]
    return top, [
        {30: each.rank, 60: each.name, 200: each.country}
        | across(300, 50, [*each.sums[:3], *(f"{mark:.2f}" for mark in each.details[1]), each.sums[3]])
        for each in programmes
    ]


@pytest.mark.parametrize(
    "layout",
    [
        protocols_in_french,
        components_first,
        sums_at_the_foot,
        sums_with_labels,
        clubs_and_whole_deductions,
        elements_described_and_unnumbered,
        a_list,
    ],
)
def test_every_programme_is_read_and_verified(tmp_path, layout):
    programmes = list(make_programmes(1))
    rows = read(tmp_path, *layout(programmes), per_page=21)
    assert [(row.athlete, row.country, [row.total, row.d, row.e, -row.penalty]) for row in rows] == [
        (each.name, each.country, [*map(float, each.sums)]) for each in programmes
    ]
    assert [parse_elements(row.elements) for row in rows] == [
        [] if layout is a_list else p.details[0] for p in programmes
    ]
    assert {(row.rule, row.apparatus, row.discipline, row.status) for row in rows} == {
        ("skating", "FS", "women", "verified")
    }


def test_a_couples_names_may_wrap_and_a_misprinted_element_is_a_mismatch(tmp_path):
    lines = []
    for each in list(make_programmes(0))[:2]:
        lines += [{30: each.rank, 60: each.name, 200: each.country, **across(300, 60, each.sums), "down": 20}]
        lines += [{60: "Tom OAK", "down": 9}, *details(each)]
    lines[3][150] = "9.99"
    rows = read(tmp_path, [{30: "Ice Dance Rhythm Dance"}], lines)
    assert [(row.athlete, row.apparatus, row.discipline, row.status) for row in rows] == [
        ("Ada ALDER / Tom OAK", "RD", "dance", "mismatch"),
        ("Mei CAO / Tom OAK", "RD", "dance", "verified"),
    ]


def test_a_couple_that_lacks_a_name_is_in_doubt(tmp_path):
    lines = []
    for each in list(make_programmes(0))[:3]:
        name = each.name + " / Tom OAK" * (each.rank != 2)
        lines += [{30: each.rank, 60: name, **across(300, 60, each.sums)}, *details(each)]
    rows = read(tmp_path, [{30: "Pairs Short Program"}], lines)
    assert [row.status for row in rows] == ["verified", "partial", "verified"]


def test_other_sports_that_look_alike_give_no_rows(tmp_path):
    _, lines = protocols_in_french(list(make_programmes(0))[:1])
    assert read(tmp_path, [{30: "Artistic Roller Skating, Ladies Long Program"}], lines) == []
    scores = [("2.0", "2.0", "4.0"), ("3.1", "8.2", "11.3"), ("2.8", "7.5", "10.3"), ("3.4", "8.0", "11.4")]
    assert (
        read(tmp_path, [], [{30: f"10{n}A", 70: "Ada ALDER"} | across(200, 40, s) for n, s in enumerate(scores)]) == []
    )
