"""The argument `"auto"`, which may stand where arrays and modules do too."""


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
