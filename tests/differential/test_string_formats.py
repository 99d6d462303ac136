"""Every format accepts the texts that kube-apiserver's does, and no others."""

import random

from tests.support.manifests import widget, widget_crd

UUID = "123e4567-e89b-{}2d3-{}456-426614174000"
SAMPLES = {
    "bsonobjectid": ["507f1f77bcf86cd799439011"],
    "byte": ["", "YQ==", "YWI=", "YWJj", "YWJj\n", "YQ"],
    "cidr": ["10.0.0.1/8", "010.0.0.0/08", "::1/128", "1.2.3.4/33", "::ffff:1.2.3.4/100"],
    "creditcard": ["4111 1111 1111 1111", "378282246310005", "6011111111111117", "30569309025904"],
    "date": ["2024-02-29", "2023-02-29", "0000-02-29", "2024-1-01"],
    "date-time": ["2024-02-29T10:00:00Z", "2024-01-01t23:59:59.5+25:00", "2024-01-01T10:00:60Z"],
    "duration": ["1h30m", "-1.5s", "0", "3 days", "22 ns", "5µs", "1y", "P1D", "2 Weeks", ".5h"],
    "email": ["a.b@example.com", "A B <a@b>", '"a b"@c', "a@b (note)", "ü@ü", "a@[1.2.3.4]"],
    "hexcolor": ["#fff", "A0B1C2"],
    "hostname": ["a", "a-b", "ab-c", "a-b.example.com", "a.b", "ü.de", "1.2.3.4", "a" * 63 + ".io"],
    "ipv4": ["1.2.3.4", "001.2.3.4", "256.1.1.1", "::ffff:1.2.3.4"],
    "ipv6": ["::", "2001:db8::1", "::ffff:1.2.3.4", "fe80::1%eth0", "1:2:3:4:5:6:7::", "00001::"],
    "isbn": ["0321751043", "978-0321751041"],
    "isbn10": ["0-8044-2957-X"],
    "isbn13": ["978 0321751041"],
    "mac": ["00:00:5e:00:53:01", "00-00-5E-00-53-01", "0000.5e00.5301", "02:00:5e:10:00:00:00:01"],
    "rgbcolor": ["rgb(0, 128,255)", "rgb(01,2,256)"],
    "ssn": ["123-45-6789", "123456789"],
    "uri": ["https://u:p@a.b:80/c%20d?e=%#f", "/a/b", "*", "urn:a:b", "a/b", "http://[::1]:8/"],
    "uuid": [UUID.format(1, 0), UUID.format(1, 0).upper().replace("-", "")],
    "uuid3": [UUID.format(3, 0)],
    "uuid4": [UUID.format(4, "a"), UUID.format(4, 0)],
    "uuid5": [UUID.format(5, 8)],
}
ALPHABET = '0019aAfzZTµé .:-_/@%#?+=,<>()[]"\\\n\t'


def mutated(rng, text):
    start = rng.randint(0, len(text))
    inserted = rng.choice([*ALPHABET, *text, "", "", ""])
    return text[:start] + inserted + text[start + rng.choice((0, 0, 1, 1, 3)) :]


def test_formats(both):
    rng = random.Random(0)
    lists = {
        name: {"type": "array", "items": {"type": "string", "format": name}} for name in SAMPLES
    }
    spec = {"type": "object", "properties": lists}
    both.install_crd(widget_crd(both.group, {"type": "object", "properties": {"spec": spec}}))
    for name, samples in SAMPLES.items():
        texts = samples + [mutated(rng, rng.choice(samples)) for _ in range(150)]
        refused = both.create(widget(both.group, "w", **{name: texts}), dryRun="All").causes
        assert 0 < len(refused) < len(texts), name


def test_other_formats_check_nothing(both):
    names = ("password", "k8s-short-name", "k8s-long-name", "UUID", "colour")
    fields = {name: {"type": "string", "format": name} for name in names}
    spec = {"type": "object", "properties": fields}
    crd = widget_crd(both.group, {"type": "object", "properties": {"spec": spec}})
    answers = both.create(crd, dryRun="All")
    assert sorted(answers.ours.warnings) == sorted(answers.theirs.warnings) != []
    both.install_crd(crd)
    both.create(widget(both.group, "w", **dict.fromkeys(names, "?"))).ok()
