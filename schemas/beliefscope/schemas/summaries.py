"""Tells a summary that stands in for earlier messages by how it opens.

A heading counts only if every word in it is one that such headings use. That is what keeps out "Write a summary of
the conversation below" and "Summary of the conversation with the supplier".
"""

# ruff: noqa: RUF001
import re
import unicodedata

_MIN_BODY = 12


def _plain(text: str) -> str:
    """In lower case, and without accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def _words(text: str) -> frozenset[str]:
    return frozenset(_plain(text).split())


_SUMMARY = _words(
    """summary summaries recap synopsis digest resumen resumo résumé récapitulatif synthèse zusammenfassung riepilogo
    riassunto sintesi samenvatting podsumowanie streszczenie sammanfattning özeti özet ringkasan сводка резюме
    содержание сводку सारांश ملخص"""
)
_SHORTENED = _words(
    """compacted compaction compressed condensed summarized summarised compactado compactada resumido resumida
    comprimido compacté compactée condensé résumée komprimiert zusammengefasst verdichtet compattato compattata
    compresso riassunta samengevat сжат сжата"""
)
_CONVERSATION = _words(
    """conversation conversations chat dialogue dialog discussion context history session messages turns exchanges
    thread interaction interactions memory conversación conversa conversação contexto historial histórico sesión
    sessão mensajes mensagens contexte historique échanges gespräch gesprächs unterhaltung konversation verlauf verlaufs
    gesprächsverlauf gesprächsverlaufs chatverlauf chatverlaufs kontext kontexts sitzung nachrichten conversazione
    contesto cronologia sessione messaggi gesprek rozmowy konversationen samtalet konuşmanın konuşma percakapan
    разговора диалога беседы переписки контекст история बातचीत المحادثة"""
)
_EARLIER = _words(
    """earlier previous previously prior preceding older past far date now point anterior anteriores previa previo
    ahora agora aqui momento précédente précédent précédents ici présent bisher bisherige bisherigen bisheriger
    bisheriges vorherigen früheren precedente precedenti finora ora eerdere vorige dusver toe dotychczasowej poprzedniej
    hittills tidigare önceki sebelumnya предыдущего предыдущей पिछली السابقة"""
)
_FILLERS = _words(
    """a an the this that of our your in from to so up until thus here is s are was were has have been below following
    follows with user and brief short running rolling auto automatic automatically system note save space work progress
    steps de del la el los las lo hasta esta este es un nuestra da do das dos o até nossa segue du des le les l d jusqu
    à voici notre der dem die hier ist eine unseres wurde della dei di il fino ad ecco nostra van het tot nu av краткое
    краткая का"""
)
_KNOWN = _SUMMARY | _SHORTENED | _CONVERSATION | _EARLIER | _FILLERS

# Openings that are whole sentences, and those of languages that put no spaces between words.
_PHRASES = re.compile(
    _plain(
        "this (?:session|conversation|chat) (?:(?:is being|was|is) continued|continues|resumes) from an? "
        "|another language model started to solve this problem"
        "|(?:earlier|previously) in (?:this|the) (?:conversation|session|chat) ?:"
        "|(?:the )?(?:conversation|story) so far ?:(?!\\s*(?:user|human|customer) ?:)"
        "|esta (?:sesión|conversación) (?:continúa|es la continuación de) (?:de )?una conversación"
        "|cette (?:session|conversation) (?:fait suite à|reprend|poursuit) une conversation"
        "|diese sitzung (?:wird aus|setzt) einer? (?:früheren?|vorherigen?)"
        "|(?:gesprächs|konversations|chat|kontext)zusammenfassung ?:|gesprekssamenvatting ?:"
        "|(?:これまで|以前|前回|ここまで)?の?(?:会話|対話|やり取り)(?:履歴)?の?(?:要約|まとめ|概要)(?:です)?[]:】\\n]"
        "|(?:以下是)?(?:之前|此前|先前|以上|历史|到目前为止)?的?(?:对话|對話|会话|上下文)(?:历史)?的?"
        "(?:摘要|总结|總結|已压缩)(?:如下)?[]:】\\n]"
        "|(?:지금까지의? |이전 )?대화(?:의| 내용)? 요약 ?[]:\\n]"
    )
)
_ASKED_FOR = re.compile(
    _plain(r"summar|recap|sum (?:it |this |that )?up|resum|zusammen|riassum|riassun|riepilog|samenvat|podsum|резюм")
    + _plain("|итог|要約|まとめ|总结|摘要|요약")
)
_TAGGED = re.compile(
    r"<((?:(?:conversation|context|chat|history|session|previous|prior|compact|compacted|compaction)[_ -]){0,2}"
    r"summary|compacted[_ -](?:history|context)|state_snapshot)>",
    re.I,
)
_MARKS = " \t\n#*_=-—[(<【>"
_HEADING_END = re.compile(r"[:：.\n\]>—–]| - ")
_ASIDE = re.compile(r"\([^()]*\)|[\d,;/*_=#\[\]()'’-]")
_PARAGRAPH = re.compile(r"\n[ \t]*\n")
_NEW_MESSAGE = re.compile(
    r"\n\n(?=(?:(?:new|current|latest|next) (?:user )?(?:message|question|request|input)|question) ?:)", re.I
)


def split_summary(role: str, text: str, is_midway: bool = False) -> tuple[str, str]:
    """Return a message's own words, and the summary in it.

    `is_midway` says that the conversation has begun, so that a system message is no longer the agent's instructions.
    """
    found = _at_start(text.lstrip(), is_midway and role == "system")
    if found is None and role == "system":
        found = _within(text)
    return found or (text, "")


def asks_for_summary(text: str) -> bool:
    return _ASKED_FOR.search(_plain(text[:2000])) is not None


def _at_start(text: str, is_loose: bool) -> tuple[str, str] | None:
    if tag := _TAGGED.match(text):
        summary, _, rest = text[tag.end() :].partition(f"</{tag[1]}>")
        is_document = tag[1].lower() == "summary" and rest.lstrip().startswith("<")
        return None if is_document or len(summary.strip()) < _MIN_BODY else (rest.strip(), summary.strip())
    if not _opens(text, is_loose):
        return None
    summary, *others = _NEW_MESSAGE.split(text, 1)
    return "".join(others), summary


def _within(instructions: str) -> tuple[str, str] | None:
    """A summary is often put into the instructions, as a paragraph or a section of its own."""
    paragraphs = _PARAGRAPH.split(instructions)
    for at, paragraph in enumerate(paragraphs[1:], 1):
        # Its heading may be a paragraph by itself.
        end = at + 1 + (("\n" not in paragraph.strip() and paragraph.rstrip().endswith(":")) or _is_title(paragraph))
        section = "\n\n".join(paragraphs[at:end]).strip()
        tag = _TAGGED.match(section)
        is_named = tag[1].lower() != "summary" if tag else not _EARLIER.isdisjoint(_heading(section)[0])
        if is_named and (found := _at_start(section, False)):
            return "\n\n".join(filter(None, [*paragraphs[:at], found[0], *paragraphs[end:]])), found[1]
    return None


def _is_title(paragraph: str) -> bool:
    return paragraph.startswith("#") and "\n" not in paragraph.strip()


def _opens(text: str, is_loose: bool) -> bool:
    if phrase := _PHRASES.match(_plain(text[:200].lstrip(_MARKS))):
        return len(_plain(text[:400])) - phrase.end() >= _MIN_BODY
    words, length = _heading(text)
    if len(text) - length < _MIN_BODY:
        return False
    is_summary, is_shortened = not _SUMMARY.isdisjoint(words), not _SHORTENED.isdisjoint(words)
    is_of_conversation = not _CONVERSATION.isdisjoint(words)
    if text.startswith("[") and is_of_conversation and (is_summary or is_shortened):
        return is_shortened or words[0] in _KNOWN
    if is_loose and (is_summary or is_shortened) and words[0] in _KNOWN:
        return True
    is_marked = text.startswith("[") and is_shortened
    return _KNOWN.issuperset(words) and (is_marked or is_summary + is_shortened + is_of_conversation >= 2)


def _heading(text: str) -> tuple[list[str], int]:
    """Return the words up to the first colon, full stop or line break, and where they end."""
    start = text[:200].lstrip(_MARKS)
    end = _HEADING_END.search(start)
    if end is None:
        return [], 0
    return _ASIDE.sub(" ", _plain(start[: end.start()])).split(), len(text[:200]) - len(start) + end.end()
