"""Derives the everyday forms of formal names: "Disney" from "Disney Enterprises, Inc."."""

import re
from collections.abc import Iterator

from dyme.concepts.lists.names import AKA, LEGAL_FORM, NICKNAME, is_common, is_lower_case

_COMPANY = re.compile(
    rf"(?:(?:,|, | & | )(?:{LEGAL_FORM})\.?)+$|[株有][式限]会社|\(株\)|㈱|有限公司"
)
_TRADE = re.compile(
    r"(?: (?:Enterprises?|Entertainment|Studios?|Animation|Pictures|Productions|Films|Comics"
    r"|Characters|Games|Interactive|Media|Publishing|Licensing|Holdings?|Group|International"
    r"|Worldwide|of America|of Europe))+$",
    re.IGNORECASE,
)
_AKA = re.compile(rf",? {AKA} ")
_ESTATE = re.compile(r"(?:the )?estate of (?:the late )?(.+)", re.IGNORECASE)


def short_forms(name: str, is_root: bool) -> Iterator[tuple[str, bool]]:
    """Yield each shorter form of a name, and whether it matches only beside a related name."""
    if len(names := _AKA.split(name)) > 1:
        yield from ((other, False) for other in names)
    elif (quoted := NICKNAME.search(name)) and not is_lower_case(quoted[1] or quoted[2]):
        rest = " ".join(f"{name[: quoted.start()]} {name[quoted.end() :]}".split())
        nickname, surname = quoted[1] or quoted[2], name[quoted.end() :]
        vague = " " not in nickname and is_common(nickname) and bool(surname)
        yield from ((rest, is_common(rest)), (nickname, vague))
        if vague:  # Magic Johnson
            yield nickname + surname, False
    elif estate := _ESTATE.fullmatch(name):
        yield estate[1], False
    elif (stem := _COMPANY.sub("", name).strip()) != name:
        stem = stem.removeprefix("The ")
        # Below a brand, "Mystery Incorporated" is a title.
        if is_root or "," in name or name.endswith(".") or not is_common(stem):
            yield from ((form, is_common(form)) for form in (stem, _TRADE.sub("", stem)))
