"""Show a failed query's message without the values that it may quote from a row."""

import re

from vault_assets.model.errors import masked

_ERROR_WORDS = """
    a addition after an and are argument array as at be because before big boolean by byte can cannot cast casting
    character check column columns compilation compiler complex conflict constraint conversion convert converted could
    data database date datetime decimal destination detail divide division do does double duplicate empty encoding
    error evaluate exceeded exist exists expected expression expressions failed failing field float for foreign format
    found from function has have in include index input integer internal into invalid is it json key length line long
    malformed many match message model more multiplication must name negative no not null number numeric of on one
    only or out overflow parse positive possible precision primary query range reasons relation result returned row
    rows runtime scalar scale seed small snapshot source specifier string subquery subtraction syntax table tables
    take test text than the time timestamp to too type underlying unexpected unique unsupported used value values
    varchar varying violated violates when with zero zone
"""
_TYPE = r"(?i:u?(?:tiny|small|big|huge)?int\d*)|[A-Z]+(?:_[A-Z]+)+|\w+Error"
_HEADING = re.compile(r"\s*(?:\w+ Error in \w+ \S+(?: \(.*\))?\s+)?")


def masked_error(message: str, sql: str) -> str:
    """The message's first line. Values are not always in quotes, so only the usual words and the query's own stay."""
    known = {*_ERROR_WORDS.split(), *re.findall(r"[a-z_]\w*", sql.lower())}
    line = masked(_HEADING.sub("", message, count=1).partition("\n")[0].replace('message="', "message: "))

    def word_or_mask(word: re.Match[str]) -> str:
        return word[0] if word[0].lower() in known or re.fullmatch(_TYPE, word[0]) else "***"

    return re.sub(r"\*\*\*(?:\W*\*\*\*)+", "***", re.sub(r"\w+", word_or_mask, line))
