"""Users' text and names, made safe for SQL."""


def sql_literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def sql_name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
