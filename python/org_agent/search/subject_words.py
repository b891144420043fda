"""The words of a title that could name its subject, each with its stem and its place."""

import re
from functools import lru_cache
from typing import NamedTuple

from org_agent.search.content import excerpt_of
from org_agent.search.folding import COMMON_WORDS, fold

# A small tree cannot show that these are everyday words. A larger one shows it in any language.
_EVERYDAY = """
able actually already always another anything around away back bad because been best better between
big both daily day did does doing done down during each early else even ever every few first free
gone good got great had her here him his hour idea item last late later least less like little long
lot many may maybe might min minute most much must need never note now old once one only other over
own per perhaps possible pretty probably quick quite read ready really right same second seem she
since small someday something soon still stuff such sure task thing those three through time todo
too two under until urgent very via want way weekend weekly well were while whole without work year
yet you january february march april june july august september october november december noon
answer apply borrow bought build chase choose clean clear close compare confirm consider contact
cook copy create decide delete discuss download draft drop empty figure file fill forward give help
install investigate keep learn leave let list listen mail measure meet meeting mend message move
open pack paid pay phone ping post print register remind remove repair research respond return ring
run save scan sell share show sign stop submit talk test text throw tidy upload using visit wait
wash watch water
black blue brown green grey large red white yellow
aber abholen abend alle anrufen auch auf aufraumen aus bei beim besorgen bestellen bezahlen bis
bringen buchen das dem den der des die ein eine einem einen einer erledigen fragen fur heute holen
ist kaufen lesen machen mein meine mit morgen nach neue neuen nicht noch oder planen prufen putzen
schicken schreiben suchen termin uber und vom von vor wegen zum zur
acheter appeler aux avec chercher chez commander dans demain demander des ecrire envoyer est faire
les lire mes mon nettoyer par pas payer pour prendre preparer que reserver sur trouver une verifier
buscar comprar con del enviar escribir hacer hoy las leer limpiar llamar llevar los manana pagar
para pedir por preguntar preparar recoger reservar revisar sobre una
для забрать завтра заказать как купить найти написать оплатить отправить позвонить посмотреть про
проверить прочитать сегодня сделать что это
"""
_NO_SUBJECT = COMMON_WORDS | frozenset(fold(_EVERYDAY).split())

_HAN, _KANA = "\u3400-\u9fff", "\u3040-\u30ff"
# Chinese and Japanese have no spaces: there a word is two Han characters, or a run of katakana.
_WORD = re.compile(
    rf"(?=([{_HAN}]{{2}}))|([\u30a1-\u30ff]{{3,}}|(?:[^\W_{_HAN}{_KANA}]|[\u0300-\u036f]){{3,}})"
)
_NOT_WORDS = re.compile(
    r"\[\[[^\[\]]*\]\[|\[\[[^\[\]]*\]\]|\b[a-z]+://\S+|\[private link\]|[#@]\w+|\b\w+n['’]t\b"
)
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ings?|ed|es|e|y|(?<!s)s|[аеиоуыьэюя]+)$")
_ADDRESSED = re.compile(
    r"\b(?i:ask|call|email|meet|message|phone|ping|remind|ring|tell|text|thank) ([A-Z]\w+)"
    r"(?= *$| (?:about|back|for|if|re|to)\b)"
)
_LONGEST = 200


class Word(NamedTuple):
    """A word, and where it is in the plain title."""

    stem: str
    start: int
    end: int


def plain_title(title: str) -> str:
    """Return the title without timestamps, cookies, addresses and the targets of links."""
    return _NOT_WORDS.sub(" ", excerpt_of(title)).replace("]]", " ")[:_LONGEST]


def subject_words(plain: str) -> list[Word]:
    """Return the words of a plain title, but for numbers and everyday words."""
    found = ((_stem(word[1] or word[2]), word) for word in _WORD.finditer(plain))
    return [Word(stem, *word.span(1 if word[1] else 2)) for stem, word in found if stem]


def people(plain: str) -> list[str]:
    """Return the stems of those whom a plain title says to call or to ask. They are no subject."""
    return [_stem(name) for name in _ADDRESSED.findall(plain)]


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    """Return the stem, or nothing for a word that names no subject."""
    folded = fold(word).replace(" ", "")
    forms = {folded, *(folded.removesuffix(ending) for ending in ("s", "ed", "ing"))}
    return "" if folded[:1].isdigit() or forms & _NO_SUBJECT else _ENDING.sub("", folded)
