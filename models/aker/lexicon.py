"""Our stand-ins for the paper's word lists, which are not published with it."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A post's likeness to each of these is a feature. The first five are the paper's moods.
THEMES = {
    "amused": _words("amused funny hilarious laughing joke giggle comical entertaining"),
    "disappointed": _words("disappointed sad letdown dismayed unhappy regret disheartened"),
    "indignant": _words("indignant outraged angry disgusted furious appalled shameful offended"),
    "satisfied": _words("satisfied pleased glad happy content grateful relieved delighted"),
    "worried": _words("worried afraid anxious scared concerned fearful nervous alarmed"),
    "surprise": _words("amazed surprised astonished shocked stunned wow unexpected unbelievable"),
    "doubt": _words("doubt uncertain unsure skeptical dubious questionable unconfirmed unlikely"),
    "no_doubt": _words("surely sure certain certainly definitely confirmed undoubtedly clearly"),
}
SLANG_AND_CURSES = _words(
    "ain arse ass bloody bollocks bro bruh bs bullshit crap damn dammit dang dude dumbass dunno "
    "freaking frigging goddamn gonna gotta hell kinda nah nope piss pissed sucks wanna ya yeah yep"
)
BAD_WORDS = _words(
    "arsehole asshole assholes bastard bastards bitch bitches cock cunt dick dickhead douche fuck "
    "fucked fucker fuckers fuckin fucking motherfucker prick shit shitty slut twat wanker whore"
)
ACRONYMS = _words(
    "afaik aka asap brb btw dm ffs fwiw fyi icymi idk iirc imho imo irl jk lmao lmfao lol mt ngl "
    "nvm omfg omg pls plz rip rofl rt smdh smh stfu tbh thx tldr ty wtf wth"
)


def _emoticon(typed: str, emoji: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{typed})(?!\w)|[{emoji}]")


EMOTICONS = {
    "smile": _emoticon(r"[:=]-?[)\]]+|\(:|\^_\^", "🙂😊☺😀😃"),
    "laugh": _emoticon(r"[:=xX]-?D+", "😂🤣😄😁😆"),
    "sad": _emoticon(r"[:=]-?[(\[]+|\):", "🙁☹😞😔😟"),
    "cry": _emoticon(r":'-?\(|T_T|;_;", "😢😭"),
    "angry": _emoticon(r">:-?\(|:@", "😠😡🤬"),
    "surprise": _emoticon(r":-?[oO0]|[oO][_.][oO]", "😮😲😱😳"),
    "wink": _emoticon(r";-?[)D]", "😉"),
    "tongue": _emoticon(r"[:;=]-?[pP]", "😛😜😝"),
    "skeptical": _emoticon(r"[:=]-?[/\\|]|-_-", "🤔😕😒🙄😐🤨"),
    "heart": _emoticon(r"</?3+|:\*", "❤💔💕😘😍"),
}
# The paper names the first two of its ten.
PATTERNS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "rumor": r"rumou?r|debunk",
        "is_it_true": r"\bis (that|this|it) (true|real|confirmed)",
        "what": r"\bwha+t ?[?!]",
        "really": r"\b(really|seriously|for real) ?\?",
        "unconfirmed": r"\b(un|not (yet |been )?)(confirmed|verified)",
        "not_true": r"(\bnot|n[’']?t) (true|correct|right|real)\b|\buntrue\b",  # noqa: RUF001
        "fake": r"\b(fake|false|hoax|lies?|liars?|lying|wrong|nonsense)\b",
        "source": r"\b(sources?|proof|evidence|citation)\b",
        "how_do_you_know": r"\bhow (do|did|would|can) (you|u|we|they) know|\bare (you|u) sure",
        "reported": r"\b(breaking|confirm(s|ed)|reports?|reported(ly)?|according to)\b",
    }.items()
}
