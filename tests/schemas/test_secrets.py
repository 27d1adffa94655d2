"""The secrets here are made up, and put together so that no scanner takes this file for a leak."""

import json
import random
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefscope.collector.hint_matcher import compiled_matcher
from beliefscope.schemas.masking import HINTS, Masker, places, tokens
from beliefscope.schemas.masking.search import plain_matcher, secrets_in

PASSWORD = "Tr0ub4dor9x"
HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + string.digits


def drawn(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


IN_ITS_PLACE = [
    "mysql -u root -p{} shop",
    "mysqldump -h db -uroot -p'{}' shop > shop.sql",
    "Command '['mysql', '-u', 'root', '-p{}']' returned non-zero exit status 1.",
    "curl -u admin:{} https://shop.example/api",
    'curl -s "https://shop.example/?a=1&b=2" \\\n  --user "admin:{}"',
    "sshpass -p {} ssh deploy@host",
    "docker login -u ada -p {} registry.example",
    "echo {} | docker login -u ada --password-stdin",
    "echo '{}' | sudo -S systemctl restart shop",
    "echo ada:{} | chpasswd",
    "redis-cli -h cache -a {} ping",
    "mongosh -u ada -p {}",
    "sqlcmd -S db -U sa -P {}",
    "ldapsearch -x -D cn=admin -w {}",
    "unzip -P {} backup.zip",
    "openssl pkcs12 -in a.p12 -passin pass:{}",
    "403 Client Error: Forbidden for url: https://maps.example/geo?key={}&q=Oslo",
    "GET /geo?q=Oslo&api_key={}&lang=en",
    "https://files.example/a.pdf?sv=2024-05-04&sp=r&sig={}",
    "https://files.example/a.pdf?X-Amz-Expires=60&X-Amz-Signature={}",
    "Server=db;Password={};Database=shop",
    "My password is {}",
    "my password is {}. Can you log in?",
    "The password for the admin account is {}, thanks",
    "Your password has been reset to {}.",
    "Change my password to '{}' please",
    "Log in as ada with password {} and look",
    "**Password:** `{}`",
    "The API key is {}",
    "Mein Passwort ist {}",
    "Mi contraseña es {}",
    "Mon mot de passe est {}",
    "我的密码是{}\uff0c请登录",
    "db.example:5432:shop:ada:{}",
    "12:db.example:5432:shop:ada:{}",
    "/home/ada/.pgpass:10.0.0.7:5432:shop:ada:{}",
    "env:\n  - value: db1.example\n    name: DB_HOST\n  - value: {}\n    name: DB_PASSWORD",
    "| user | ada |\n| password | {} |",
    "# production\n*:*:*:ada:{}\n",
    "machine ftp.example login ada password {}",
    "env:\n  - name: DB_PASSWORD\n    value: {}\n  - name: DB_HOST",
    '    - name: "API_KEY"\r\n      value: "{}"',
    "[{{'name': 'DB_PASSWORD', 'value': '{}'}}]",
    "apiVersion: v1\ndata:\n  dsn: {}\nkind: Secret\n",
    '<add key="ClearTextPassword" value="{}" />',
    "CREATE USER ada IDENTIFIED BY '{}';",
    "ALTER ROLE ada WITH PASSWORD '{}';",
    "define('DB_PASSWORD', '{}');",
    "ENV DB_PASSWORD {}",
    "requirepass {}",
    "User: ada\nPass: {}\n",
    "The staging creds are admin / {}, go ahead",
    "The password I use is {}",
    "Key         Value\npassword    {}\n",
    '$ terraform output -json\n{{"db_password": {{"sensitive": true, "value": "{}"}}}}',
    'requests.get(url, auth=("ada", "{}"))',
    "ada:{}@tcp(db.example:3306)/shop",
    "RABBITMQ_DEFAULT_PASS={}",
]
TOKENS = [
    "sk-proj-" + drawn(74) + "_-" + drawn(60),
    "sk-ant-api03-" + drawn(95),
    "sk_" + "live_" + drawn(12),
    "npm_" + drawn(36),
    "SG." + drawn(22) + "." + drawn(43),
    "pypi-" + "AgEIcHlwaS5vcmc" + drawn(60),
    "glpat-" + drawn(27) + "." + drawn(9, HEX),
    "glrt-" + drawn(20),
    "dop_v1_" + drawn(64, HEX),
    "shpat_" + drawn(32, HEX),
    "hvs." + drawn(95),
    "dapi" + drawn(32, HEX),
    "SK" + drawn(32, HEX),
    drawn(32, HEX) + "-us14",
    drawn(10, string.digits) + ":A" + drawn(34),
    "abc8Q" + "~" + drawn(34),
    "ABSK" + drawn(60) + "+/" + drawn(50) + "==",
    "AGE-SECRET-" + "KEY-1" + drawn(58, UPPER),
    "pat" + drawn(14) + "." + drawn(64, HEX),
    drawn(14) + ".atlasv1." + drawn(67),
    "xapp-1-" + drawn(11, UPPER) + "-123-" + drawn(64, HEX),
]
ORDINARY = [
    "The file begins with -----BEGIN RSA PRIVATE" + " KEY----- and won't load. Delete the account ACC-4471.",
    "def connect(password: Optional[str] = None):",
    "- name: DB_HOST\n  value: db1.example\n- name: DB_PASSWORD",
    "| user | password | expires |",
    "My password is incorrect. The password is expired, and the password is too short.",
    "The password is 8 characters long. Your password must be 12+ characters. The key is to stay calm.",
    "mysql -u root -p shop && docker run --name mysql -p3306:3306 mysql && find /var/lib/mysql -print",
    'curl -u "$USER:$TOKEN" https://shop.example; docker run mongo -p 27017:27017',
    "https://shop.example/search?key=shipping and https://issues.example/view?key=SHOP-12345",
    "self.password = self.ask(); secret = load(); PASSWORD=$DB_PASSWORD; fields = ['password', 'email']",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n- name: DB_HOST\n  value: db1.example",
    "kind: Secret\n---\nkind: ConfigMap\ndata:\n  region: north\n",
    "shop/cart.py:1204:def total(self): at 10:30:45, fe80:0000:0000:0000:0202:b3ff:fe1e:8329",
    "npm_config_registry_of_the_company sk-learn-compatible-estimators-guide secret_manager_service_client_factory",
    "commit " + drawn(40, HEX) + ", call_" + drawn(24) + ", idempotency_key=" + drawn(32, HEX),
    "The password is case-sensitive. Access denied (using password: YES). ok shop/auth 0.212s; SET password = $1",
    "12 tests passed as of 2026-03-01T10:00; the passenger is AB1234; FAIL_TO_PASS=tests/test_cart.py",
]


@pytest.mark.parametrize("place", IN_ITS_PLACE)
def test_a_password_is_masked_in_its_place_and_nothing_else_is(place):
    masker = Masker()
    assert masker.text(place.format(PASSWORD)) == place.format(masker.digest(PASSWORD))


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
@pytest.mark.parametrize("place", ["{}", "Use {}.", "out\\n{}\\n", "/v1/{}?q=1", "x=%20{}&y"])
def test_a_token_is_masked_wherever_it_stands(token, place):
    masker = Masker()
    assert masker.text(place.format(token)) == place.format(masker.digest(token))


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("https://hooks.slack" + ".com/services/{}", "T0AB12CD3/B0EF45GH6/" + drawn(24)),
        ("https://discord.com/api/webhooks/1234567890/{}", drawn(68)),
        ("My password is {}", "swordfish"),
        ("My PIN is {}.", "4821"),
        ('algolia_key = "{}"', drawn(32, HEX)),
        ("client-key-data: {}", drawn(80) + "=="),
    ],
)
def test_other_secrets(place, secret):
    masker = Masker()
    assert masker.text(place.format(secret)) == place.format(masker.digest(secret))


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "value",
    [
        ["mysql", "-u", "root", f"-p{PASSWORD}"],
        ["curl", "-u", f"ada:{PASSWORD}", "https://shop.example"],
        ["psql", "--password", PASSWORD],
        {"Name": "/shop/db_password", "Type": "SecureString", "Value": PASSWORD},
        {"selector": "input[name=password]", "text": PASSWORD},
        {"kind": "Secret", "data": {"dsn": PASSWORD}},
    ],
)
def test_a_password_that_only_its_neighbours_tell(value):
    masker = Masker()
    assert json.dumps(masker.value(value)) == json.dumps(value).replace(PASSWORD, masker.digest(PASSWORD))


def test_json_in_a_text_stays_json_with_the_digests_of_what_it_spells():
    masker, password = Masker(), 'pä"ss\\word'
    text = json.dumps({"arguments": json.dumps({"password": password, "cvv": 123, "amount": 5})})
    expected = {"password": masker.digest(password), "cvv": masker.digest("123"), "amount": 5}
    assert json.loads(json.loads(masker.text(text))["arguments"]) == expected


@given(st.lists(st.sampled_from([each.format(PASSWORD) for each in IN_ITS_PLACE] + TOKENS + ORDINARY), max_size=4))
def test_to_mask_again_under_another_key_changes_nothing(texts):
    once = Masker("one").value({"text": "\n\n".join(texts), "password": texts, "json": json.dumps(texts)})
    assert PASSWORD not in repr(once)
    assert Masker("other").value(once) == once


@pytest.mark.parametrize("text", [each.format(PASSWORD) for each in IN_ITS_PLACE] + [f"db://ada:{PASSWORD}@host"])
def test_the_quick_look_misses_nothing_in_json_however_it_is_escaped(text):
    inner = json.dumps({"output": f"     1\t{text}" if "\n" not in text else text}).replace("/", "\\/")
    assert not Masker().is_harmless([json.dumps({"result": inner})])
    assert PASSWORD not in Masker().text(json.dumps({"result": inner}))


def mixed(rng):
    """Return some of the texts above, with parts cut out, put in or in capitals."""
    texts = [each.format(rng.choice([PASSWORD, *TOKENS[:3]])) for each in IN_ITS_PLACE] + TOKENS + ORDINARY
    text = rng.choice([" ", "\n", "/", ""]).join(rng.choices(texts, k=rng.choice([1, 1, 3])))
    for _ in range(rng.randrange(3)):
        at, end = sorted(rng.choices(range(len(text) + 1), k=2))
        put = rng.choice([*HINTS, *"İß\ud83d\b\f\t\\%./'\"", text[at:end].upper()])
        text = text[:at] + put + text[rng.choice([at, end]) :]
    return text


@pytest.mark.parametrize("seed", range(4))
def test_each_matcher_finds_what_a_search_with_no_shortcut_does(seed):
    rng = random.Random(seed)
    for text in (mixed(rng) for _ in range(400)):
        assert set(plain_matcher(text.lower())) == compiled_matcher(text.lower())
        assert secrets_in(text) == secrets_in(text, compiled_matcher) == secrets_in(text, lambda _: HINTS)


@pytest.mark.parametrize("seed", range(4))
def test_json_is_masked_alike_when_every_hint_of_a_place_counts(seed, monkeypatch):
    rng = random.Random(seed)
    values = [rng.choice([text, text.split(), json.dumps([text])]) for text in (mixed(rng) for _ in range(300))]
    texts = [json.dumps({"output": value}, ensure_ascii=False) for value in values]
    fast = [Masker("key", matcher=compiled_matcher).text(text) for text in texts]
    monkeypatch.setattr(places, "_NEEDED_PATTERNS", {})
    assert fast == [Masker("key").text(text) for text in texts]
    assert sum(map(str.__ne__, fast, texts)) > 100


@pytest.mark.parametrize("form", tokens._forms(), ids=lambda form: form[:12])
@settings(max_examples=8)
@given(data=st.data())
def test_the_search_for_long_parts_misses_no_form_of_token(form, data):
    """Where the form allows a dot or a slash, it has many."""
    drawable = re.sub(r"\(\?[=!](?:[^()]|\([^()]*\))*\)|\\b", "", form)
    token = data.draw(st.from_regex(drawable, fullmatch=True, alphabet=string.printable))
    broken = token
    for at in range(0, len(token), 9):
        for sign in "./":
            if re.fullmatch(drawable, changed := broken[:at] + sign + broken[at + 1 :]):
                broken = changed
    assert tokens.TOKEN_HINTS & compiled_matcher(broken.lower()) or re.search(r"[\w=-]{18}", broken)


def test_a_hint_is_found_across_the_pieces_of_a_long_text():
    hint = max(HINTS, key=len)
    assert all(hint in compiled_matcher(" " * at + hint + " " * 99) for at in range(2**16 - 40, 2**16 + 40))
