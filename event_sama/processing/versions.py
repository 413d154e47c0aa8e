"""Every stored format has a version, and a release reads its own and all earlier ones."""


def check_version(what: object, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(f"{what} has version {found}, and this release reads up to {newest}: upgrade event-sama")
