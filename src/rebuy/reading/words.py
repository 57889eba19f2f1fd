"""The words that exports use for statuses, actions, yes and no, and buyers who are nobody.

All are in lower case and without accents. A `.*` or `\\w*` stands for a word's endings.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


NO_SALE = _any_of(
    r"cancel\w*|void\w*|fail\w*|refund\w*|return|returns|returned|expired|declin\w*|reject\w*|denied|unavailable|error",
    r"draft|trash\w*|fraud\w*|charge ?back|charged back|revers\w*|abandon\w*|abort\w*|deleted|incomplete|unsuccessful",
    r"unpaid|not paid|(?:awaiting|pending|waiting|requires)(?: \w+){0,3} payment|payment (?:pending|due|required)",
    r"pendingpayment|fullyrefunded",
    r"storn\w*|abgebrochen|\w*erstatt\w*|fehlgeschlagen|unbezahlt|nicht bezahlt|abgelehnt|retour\w*|zahlung ausstehend",
    r"annul\w*|rembours\w*|echou\w*|echec|refusee?d?|impayee?|non payee?|erreur|attente d[eu] (?:paiement|virement)",
    r"anul\w*|reembols\w*|fallid\w*|devuelt\w*|devol\w*|rechazad\w*|no pagad\w|pendiente de pago|estornad\w|recusad\w",
    r"rimbors\w*|fallit\w|rifiutat\w|non pagat\w|geannuleerd|terugbetaald|mislukt|onbetaald|zwro\w*|nieop.acon\w",
    r"avbruten|makulerad|aterbetald|refunder\w*|kanseller\w*|peruutettu|zrusen\w*|iptal|iade|отмен\w*|возвра\w*",
    r"\w*(?:取消|退款|退货|关闭|未付款|待付款|キャンセル|返金|返品)\w*",
)
PARTLY = _any_of(r"part(?:ly|ial\w*|iel\w*)?|parcial\w*|parzial\w*|teil\w*|gedeeltelijk|частич\w*|\w*部分\w*")
# Beside a word of NO_SALE, these leave it open whether the money was kept.
UNSETTLED = _any_of(
    r"request\w*|deliver\w*|ship\w*|sync\w*|(?:refund|return|cancel)\w* (?:fail|reject|deni|declin|cancel)\w*"
)
NOT_UNDONE = _any_of(r"(?:not|no|non|never|without) (?:cancel|refund|return|void)\w*")
SALE = _any_of(
    r"paid|sale|sold|complet\w*|\w*ship\w*|\w*deliver\w*|\w*fulfil\w*|dispatch\w*|sent|transit|process\w*|succe\w*",
    r"confirm\w*|approved|accepted|authori[sz]ed|captured|settled|invoiced|received|packed|picked|done|finished|ok",
    r"bezahlt|abgeschlossen|vers[ae]nd\w*|\w*geliefert|zugestellt|bearbeitung|payee?|livree?|expediee?|terminee?|accepte",
    r"pagad\w|pagat\w|pago|enviad\w|entreg\w*|concluid\w|spedit\w|consegnat\w|betaald|verzonden|afgerond|voltooid",
    r"оплачен\w*|доставлен\w*|выполнен\w*|\w*(?:成功|完成|已付款|发货)\w*",
)

_YES = (
    "yes y true t on checked ja j wahr oui vrai si verdadero sim vero waar tak да 是 subscribed optin optedin granted "
    "accepted consented consent agreed allowed"
)
_NO = (
    "no n false f off nein falsch non faux falso nao nee onwaar nie nej нет 否 none never unsubscribed notsubscribed "
    "neversubscribed optout optedout denied declined refused withdrawn revoked suppressed cleaned bounced"
)
YES, NO = set(_YES.split()), set(_NO.split())

_ACTIONS = {
    "purchase": "purchase purchased buy bought order ordered transaction sale sales payment charge invoice",
    "view": "view viewed click pv viewitem productview browse",
    "cart": "cart addtocart addcart basket addtobasket",
    "favourite": "favourite favorite fav wishlist addtowishlist collect like",
    "refund": "refund refunded return returned credit creditnote creditmemo chargeback cancel cancelled cancellation",
    "other": "fee payout transfer adjustment shippinglabel quote search login pageview removefromcart checkout",
}
ACTIONS = {word: action for action, words in _ACTIONS.items() for word in words.split()}

# These two are for Polars, on cells as written.
NOBODY = (
    r"(?i)^(?:guest(?: (?:user|customer|checkout))?|gast(?:kunde)?|invit(?:é|ado)|ospite|anonym(?:ous|e)?|unknown"
    r"|undefined|\[?(?:deleted|redacted)\]?|walk.?in(?: customer)?|cash (?:customer|sale)|no (?:customer|name|e?-?mail)"
    r"|new|returning|(?:no.?e?mail|no.?reply|none|guest|unknown|anonymous)@.*)$"
)
TOTAL = r"(?i)\b(?:(?:sub|sous)?-?tota(?:ls?|le|al|ux)|sum|summe|gesamt\w*|zwischensumme|итого)\b|合计"
