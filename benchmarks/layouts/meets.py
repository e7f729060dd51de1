"""The athletes and scores that fill a layout."""

import random
from dataclasses import dataclass

_NAMES = {
    "latin": (
        "Alder Birch Cedar Damson Elm Fir Gum Hawthorn Ivy Juniper Kowhai Larch Maple-Rowan Nutmeg Olive Pine Quince "
        "Redwood Spruce Teak Upas Vine Walnut Yew Zelkova O'Hazel Müllerbaum van_der_Linde de_la_Encina Ash Box Oak",
        "Ana Bea Cleo Dora Eva Fay Gail Hana Ida Jo Kim Lea Mary_Lou Noémie Olga Pia Rosa-Maria Sol Tess Alexandra",
        "TV_Oak_Hill SC_Riverside Northern_Stars Gym_2000 Elm_Park Aurora TSV_1860_Lakeside Flip_Academy",
    ),
    "cyrillic": (
        "Ольхова Березина Кедрова Сливина Вязова Елина Дубова Ивина Кленова Липина Соснина Тополева Ясенева Букова "
        "Грабова Осинина Рябинина Пихтина Тисова Орехова Вишнева Калинина Малинина Лозина",
        "Анна Вера Дарья Ева Зоя Ирина Лада Мария Нина Ольга",
        "Москва Казань Ростов Пенза Тула",
    ),
    "han": (
        "松田 竹内 梅原 杉山 桜井 柳川 森本 林田 栗山 桃井 "
        "藤野 桐生 柏木 榎本 楠田 椎名 植村 梶原 桑田 樋口 柴崎 荻野 萩尾 菊池",
        "花子 美咲 陽菜 結衣 七海 千尋 真央 彩乃",
        "東山大学 西川高校 南海体操 北野大学",
    ),
}
_COUNTRIES = ("BRA", "USA", "FIN", "GER", "ITA", "JPN", "NOR", "POL", "CAN", "ROU")
MOST_ATHLETES = 24


@dataclass
class Routine:
    """In thousandths."""

    d: int
    e: int
    penalty: int
    bonus: int

    @property
    def total(self) -> int:
        return self.d + self.e - self.penalty + self.bonus


@dataclass
class Entrant:
    family: str
    given: str
    club: str
    country: str
    bib: int
    born: int
    routines: list[Routine | None]

    @property
    def total(self) -> int:
        return sum(routine.total for routine in self.routines if routine)


def entrants(chance: random.Random, count: int, routines: int, layout: dict) -> list[Entrant]:
    """From best to worst."""
    families, givens, clubs = (
        [name.replace("_", " ") for name in names.split()] for names in _NAMES[layout.get("script", "latin")]
    )
    field = []
    for family, bib in zip(chance.sample(families, count), chance.sample(range(101, 500), count), strict=True):
        sure = chance.randrange(routines)
        scores = [
            None if index != sure and chance.random() < layout.get("absent", 0) else _routine(chance, layout)
            for index in range(routines)
        ]
        who = chance.choice(givens), chance.choice(clubs), chance.choice(_COUNTRIES)
        field.append(Entrant(family, *who, bib, chance.randint(1998, 2010), scores))
    return sorted(field, key=lambda entrant: -entrant.total)


def _routine(chance: random.Random, layout: dict) -> Routine:
    low, high = layout.get("d", (3.0, 6.4))
    d = 100 * chance.randint(round(10 * low), round(10 * high))
    e = 50 * chance.randint(125, 185) if layout.get("decimals", 3) == 2 else chance.randint(190, 275) * 100 // 3
    penalties = layout.get("penalties", (0, 0, 0, 0.1, 0.3))
    penalty = round(1000 * chance.choice(penalties)) if "{p" in layout["block"] else 0
    bonus = chance.choice((0, 0, 100, 200)) if "{b0" in layout["block"] or "{b#" in layout["block"] else 0
    return Routine(d, e, penalty, bonus)
