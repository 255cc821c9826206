"""Spelled English numbers as digits, so that both ways of writing one match."""

import re

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {name: value for value, name in enumerate(_SMALL.split(), 1)} | {
    name: 10 * value for value, name in enumerate(_TENS.split(), 2)
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_PART = rf"(?:{'|'.join([*_VALUES, 'hundred', *_SCALES])})\b"
_SPELLED = re.compile(
    rf"\b{_PART}(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and ){_PART}){{0,12}}",
    re.IGNORECASE | re.ASCII,
)


def in_digits(text: str) -> str:
    """The text with "twenty-seven" written as "27"."""
    return _SPELLED.sub(_value, text)


def _value(match: re.Match[str]) -> str:
    total = group = 0
    for name in re.split("[ -]", match[0].lower()):
        if name == "hundred":
            group = max(group, 1) * 100
        elif name in _SCALES:
            total, group = total + max(group, 1) * _SCALES[name], 0
        else:
            group += _VALUES.get(name, 0)
    return str(total + group)
