"""Expressions and what kube-apiserver makes of them, on `SPEC` as `self`."""


def lines(text):
    return text.strip().splitlines()


def field(of, **keywords):
    return {"type": of, **{name.replace("_", "-"): value for name, value in keywords.items()}}


def array(items, **keywords):
    return field("array", items=items, maxItems=10, **keywords)


TEXT, INTEGER, NUMBER = field("string", maxLength=60), field("integer"), field("number")
PORT = field("object", properties={"name": TEXT, "weight": NUMBER}, required=["name"])
PORTS = array(PORT, x_kubernetes_list_type="map", x_kubernetes_list_map_keys=["name"])
INT_OR_STRING = {"x-kubernetes-int-or-string": True, "maxLength": 10}
ODD_NAMES = ["namespace", "if", "a-b", "a.b", "a/b", "a__b", "1a"]

SCHEMA = field(
    "object",
    properties={
        "text": TEXT,
        "absent": TEXT,
        "empty": field("string", nullable=True, maxLength=5),
        "level": field("string", enum=["low", "high"]),
        "count": INTEGER,
        "ratio": NUMBER,
        "flag": field("boolean"),
        "data": field("string", format="byte", maxLength=20),
        "day": field("string", format="date"),
        "at": field("string", format="date-time"),
        "waits": array(field("string", format="duration")),
        "percent": INT_OR_STRING,
        "port": INT_OR_STRING,
        "numbers": array(INTEGER),
        "ratios": array(NUMBER),
        "words": array(TEXT),
        "holes": array(field("integer", nullable=True)),
        "tags": array(TEXT, x_kubernetes_list_type="set"),
        "groups": array(PORTS),
        "labels": field("object", additionalProperties=TEXT, maxProperties=10),
        "weights": field("object", additionalProperties=NUMBER, maxProperties=10),
        "first": PORT,
        "second": PORT,
        "loose": {"x-kubernetes-preserve-unknown-fields": True},
        "opens": array(field("object", x_kubernetes_preserve_unknown_fields=True)),
        "inner": field(
            "object", x_kubernetes_embedded_resource=True, x_kubernetes_preserve_unknown_fields=True
        ),
        **dict.fromkeys(ODD_NAMES, INTEGER),
    },
)

SPEC = {
    "text": "Héllo, World",
    "empty": None,
    "level": "low",
    "count": 3,
    "ratio": 2,
    "flag": True,
    "data": "aGVsbG8=",
    "day": "2024-02-29",
    "at": "2024-03-01T01:02:03.456+02:00",
    "waits": ["1h30m", "3 days", "1w"],
    "percent": "50%",
    "port": 8080,
    "numbers": [1, 2, 2, 5],
    "ratios": [1, 0.5],
    "words": ["b", "a", "c"],
    "holes": [1, None],
    "tags": ["x", "y"],
    "groups": [
        [{"name": "a", "weight": 1}, {"name": "b"}],
        [{"name": "b"}, {"name": "a", "weight": 1.0}],
        [{"name": "c"}, {"name": "a", "weight": 2}],
    ],
    "labels": {"app": "web", "a/b": ""},
    "weights": {"a": 1},
    "first": {"name": "a", "weight": 1},
    "second": {"name": "a"},
    "loose": {"a": 1},
    "opens": [{"a": [1]}, {"a": [1]}, {"a": [True]}],
    "inner": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"a": "b"}}},
    **{name: place for place, name in enumerate(ODD_NAMES)},
}

TRUE = lines(r"""
self.count + 1 == 4 && self.count - 5 == -2 && self.count * 2 == 6 && -self.count == -3
-7 / self.count == -2 && -7 % self.count == -1 && 7 % -self.count == 1 && 7u / 2u == 3u
self.ratio / 4.0 == 0.5 && type(self.ratio) == double && self.ratios[0] / 2.0 == 0.5
self.weights.a / 2.0 == 0.5 && self.first.weight / 2.0 == 0.5 && self.?ratio.value() / 4.0 == 0.5
self.ratio / 0.0 > 1e308 && -self.ratio / 0.0 < -1e308 && 0.0 / 0.0 != 0.0 / 0.0
self.count > self.ratio && self.ratio <= 2 && 1u < self.count && dyn(self.count) == 3.0
dyn(self.flag) != 1 && false < true && 'a' < 'b' && b'a' < b'b' && dyn(1) != 'a' && dyn([]) != {}
self.data == b'hello' && size(self.data) == 5 && string(self.data) == 'hello' && b'a' + b'b' == b'ab'
!has(self.absent) && has(self.text) && !has(self.empty) && has(self.labels.app) && !has(self.labels.b)
self.holes[1] == dyn(null) && self.holes.size() == 2 && self.first != null
self.__namespace__ == 0 && self.namespace == 0 && self.__if__ == 1 && self.if == 1
self.a__dash__b == 2 && self.a__dot__b == 3 && self.a__slash__b == 4 && self.a__underscores__b == 5
type(self.percent) == string && type(self.port) == int && self.port > 80 && self.percent != 50
self.percent.endsWith('%') && self.port + 1 == 8081 && size(self.percent) == 3
self.inner.kind == 'Pod' && self.inner.metadata.name == 'p' && !has(self.inner.metadata.generateName)
self.tags == ['y', 'x'] && ['y', 'x'] != self.tags && self.words != ['a', 'b', 'c']
self.tags + ['y', 'z'] == ['z', 'y', 'x'] && (self.words + self.words).size() == 6
self.groups[0] == self.groups[1] && self.groups[0] != self.groups[2]
(self.groups[0] + self.groups[2]).map(p, p.name) == ['a', 'b', 'c']
(self.groups[0] + self.groups[2])[0].weight == 2.0 && self.groups[1][0] in self.groups[0]
self.opens[0] == self.opens[1] && self.opens[0] != self.opens[2]
self.labels == {'app': 'web', 'a/b': ''} && 'a/b' in self.labels && self.labels['a/b'] == ''
self.absent == 'a' || true
!(self.absent == 'a' && false) && (true || self.absent == 'a') && (self.flag ? 1 : 1 / 0) == 1
self.numbers.exists(n, 10 / (n - 1) == 10) && !self.numbers.all(n, 10 / (n - 1) == 10)
self.numbers.all(n, n > 0) && self.numbers.exists_one(n, n == 5) && !self.numbers.exists_one(n, n == 2)
self.numbers.filter(n, n > 1).map(n, n * 2) == [4, 4, 10] && self.numbers.map(n, n > 2, -n) == [-5]
self.numbers.all(self, self > 0) && self.numbers.all(n, [n + 1].all(n, n > 1) && n < 6)
self.labels.all(k, k.startsWith('a')) && self.labels.exists(k, v, k == 'app' && v == 'web')
self.words.all(i, w, self.words[i] == w) && self.words.existsOne(i, w, i == 1 && w == 'a')
self.numbers.transformList(i, n, i * n) == [0, 2, 4, 15] && self.numbers.transformList(i, n, i > 2, n) == [5]
self.words.transformMap(i, w, i > 0, w + w) == {1: 'aa', 2: 'cc'}
self.labels.transformMapEntry(k, v, {v: k}) == {'web': 'app', '': 'a/b'}
[[], [1]].size() == 2 && [] + [1] == [1] && {}.size() == 0 && [].all(x, x > 1) && !(1 in [])
self.?absent.orValue('d') == 'd' && self.?first.name.value() == 'a' && !self.?empty.hasValue()
!self.?second.weight.hasValue() && !has(self.?second.weight) && has(self.?first.weight)
self.labels[?'b'].or(self.labels[?'app']).value() == 'web' && self.numbers[?9] == optional.none()
self.?words[1].value() == 'a' && !self.?words[7].hasValue() && self.?labels[?'app'].hasValue()
self.?count.optMap(c, c + 1).value() == 4 && !self.?absent.optFlatMap(t, optional.of(t)).hasValue()
[?self.?absent, ?self.?level] == ['low'] && {?'a': self.?absent, 'b': 'c'} == {'b': 'c'}
!optional.ofNonZeroValue('').hasValue() && optional.ofNonZeroValue(self.words).hasValue()
self.words.first().value() == 'b' && self.words.last().value() == 'c' && !self.words.filter(w, false).last().hasValue()
optional.unwrap([self.?absent, self.?level]) == ['low'] && [self.?absent].unwrapOpt() == []
type(self.?count) == optional_type && type(self.words) == list && type(self.labels) == map && type(int) == type
type(null) == null_type && type(self.at) == google.protobuf.Timestamp && type(1u) == uint
int('-12') == -12 && int(-2.9) == -2 && uint('7') == 7u && int(7u) == 7 && double('1e3') == 1000.0
bool('T') && !bool('0') && string(self.flag) == 'true' && string(1u) == '1' && bytes('é').size() == 2
[1.0, 0.1, 1e6, 123456.5, 1e-5, -1.25e21].map(d, string(d)) == ['1', '0.1', '1e+06', '123456.5', '1e-05', '-1.25e+21']
self.numbers.isSorted() && !self.words.isSorted() && self.numbers.sum() == 10 && self.ratios.sum() == 1.5
self.words.min() == 'a' && self.numbers.max() == 5 && self.waits.max() == duration('168h')
self.numbers.indexOf(2) == 1 && self.numbers.lastIndexOf(2) == 2 && self.words.indexOf('z') == -1
type(self.ratios.filter(r, false).sum()) == double && dyn(self.ratios).sum() == 1.5
sets.contains(self.numbers, [5, 1]) && sets.equivalent(self.numbers, [5, 2, 1]) && !sets.intersects(self.words, self.tags)
size(self.text) == 12 && self.text.charAt(1) == 'é' && self.text.charAt(12) == '' && self.text.contains('lo, ')
self.text.indexOf('l') == 2 && self.text.indexOf('l', 4) == 10 && self.text.indexOf('') == 0 && self.text.indexOf('l', 40) == -1
self.text.lastIndexOf('l') == 10 && self.text.lastIndexOf('ll', 2) == 2 && self.text.lastIndexOf('') == 12
self.text.upperAscii() == 'HéLLO, WORLD' && 'ÉA'.lowerAscii() == 'Éa' && '\u2003 a\x1f\n'.trim() == 'a\x1f'
self.text.substring(7) == 'World' && self.text.substring(1, 3) == 'él' && self.text.replace('l', 'L', 2) == 'HéLLo, World'
'ab'.replace('', '-') == '-a-b-' && 'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'abc'.split('', 2) == ['a', 'bc']
'a,b'.split(',', 0) == [] && ''.split(',') == [''] && ''.split('') == [] && 'a,b'.split(',', -5) == ['a', 'b']
self.words.join() == 'bac' && self.words.join(', ') == 'b, a, c' && strings.quote('a"\n') == '"a\\"\\n"'
self.text.matches('^H.llo') && matches(self.text, r'\pL+$') && !'a\n'.matches('^a$')
self.text.find('[a-z]+') == 'llo' && self.text.find('[0-9]') == '' && 'a1b22'.findAll('([0-9])+') == ['1', '22']
'aéb'.findAll('a*') == ['a', '', ''] && 'a b c'.findAll('[a-z]', 2) == ['a', 'b'] && 'a'.findAll('a', 0) == []
'%s has %d, 100%%'.format([self.text, self.count]) == 'Héllo, World has 3, 100%'
'%f %.1f %.0f'.format([self.ratio, 1234567.25, 2.5]) == '2.000000 1,234,567.2 2'
'%e'.format([1052.03]) == '1.052030\u00d710⁰³'
'%x %X %x %o %b %b'.format([255, 'é', -10, 8, 5, true]) == 'ff C3A9 -a 10 101 1'
'%s %s'.format([[1, 'a', 2.5, null, b'x', duration('1m')], {'b': 1, 'a': [true]}]) == '[1, "a", 2.500000, null, b"x", duration("60s")] {"a":[true], "b":1}'
'%s %s %s %s'.format([self.at, 0.5, type(self.at), self.data]) == '2024-03-01T01:02:03.456+02:00 0.5 google.protobuf.Timestamp hello'
self.day == timestamp('2024-02-29T00:00:00Z') && self.at - self.day == duration('23h2m3.456s')
self.waits == [duration('90m'), duration('72h'), duration('168h')] && self.waits.sum() > duration('1ns')
self.at.getFullYear() == 2024 && self.at.getMonth() == 1 && self.at.getDate() == 29 && self.at.getDayOfMonth() == 28
self.at.getDayOfWeek() == 4 && self.at.getDayOfYear() == 59 && self.at.getHours() == 23 && self.at.getMilliseconds() == 456
self.at.getHours('+05:30') == 4 && self.at.getMinutes('-00:30') == 32 && self.at.getHours('UTC') == 23
self.waits[0].getHours() == 1 && self.waits[0].getMinutes() == 90 && duration('-1.5s').getMilliseconds() == -1500
string(duration('1m0.5s')) == '60.5s' && string(duration('0')) == '0s' && string(duration('1us')) == '0.000001s'
string(self.day + duration('1ns')) == '2024-02-29T00:00:00.000000001Z' && int(self.day) == 1709164800
timestamp(1709164800) == self.day && int(duration('1s')) == 1000000000 && self.day - duration('1h') < self.day
isURL('https://a.example/x') && isURL('/path') && isURL('mailto:a@b') && !isURL('a.example') && !isURL('') && !isURL('https://a b/')
url('HTTPS://u:p@a.example:80/x y?k=1&k=2&e#f').getScheme() == 'https' && url('https://u:p@a.example:80/').getHost() == 'a.example:80'
url('https://[::1]:80/').getHostname() == '::1' && url('https://[::1]:80/').getPort() == '80' && url('https://a/').getPort() == ''
url('https://a/x y/é').getEscapedPath() == '/x%20y/%C3%A9' && url('/a%2Fb#c').getEscapedPath() == '/a%2Fb' && url('a:b').getEscapedPath() == ''
url('https://a/?k=1&k=a+b&e&x;y=1#f').getQuery() == {'k': ['1', 'a b'], 'e': ['']} && url('//a/b').getHost() == 'a' && url('/a') == url('/a')
isQuantity('1.5Gi') && !isQuantity('1,5') && !isQuantity('') && quantity('1Ki') == quantity('1024') && sign(quantity('-1m')) == -1
quantity('1G').isLessThan(quantity('1Gi')) && quantity('1').isGreaterThan(quantity('999m')) && quantity('1k').compareTo(quantity('1e3')) == 0
quantity('50k').add(20).sub(quantity('1k')).asInteger() == 49020 && quantity('500m').asApproximateFloat() == 0.5
['1', '1.5k', '1Gi', '1e18', '1000m', '1.0', '1.5Gi', '1Ei', '100Ti', '1e19'].map(q, quantity(q).isInteger()) == [true, true, true, true, false, false, false, false, false, false]
isIP('1.2.3.4') && isIP('::1') && !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%a') && !isIP('1.2.3')
ip('::1').family() == 6 && ip('127.1.1.1').isLoopback() && ip('::').isUnspecified() && type(ip('::')) == net.IP
ip('169.254.1.1').isLinkLocalUnicast() && ip('ff12::1').isLinkLocalMulticast() && !ip('224.0.1.1').isLinkLocalMulticast()
ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && string(ip('2001:DB8:0::1')) == '2001:db8::1'
ip.isCanonical('2001:db8::1') && !ip.isCanonical('2001:DB8::1') && ip('::1') == ip('0::1')
isCIDR('10.0.0.1/8') && !isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0/08') && !isCIDR('10.0.0.0') && cidr('::/0').prefixLength() == 0
cidr('10.0.0.0/8').containsIP('10.1.1.1') && !cidr('::/0').containsIP(ip('1.1.1.1')) && cidr('10.0.0.1/8').ip() == ip('10.0.0.1')
cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/8').containsCIDR(cidr('10.0.0.0/7')) && string(cidr('10.1.1.1/8').masked()) == '10.0.0.0/8'
isSemver('1.2.3-a.1+b') && !isSemver('v1.2.3') && !isSemver('1.2') && !isSemver('1.2.3-01') && isSemver('v01.2', true) && !isSemver('1.2-a', true)
semver('1.2.3').major() == 1 && semver('v1.02', true).minor() == 2 && semver('1.2.3').patch() == 3 && semver('1.0.0+a') == semver('1.0.0+b')
semver('1.0.0-a').isLessThan(semver('1.0.0')) && semver('1.0.0-a.10').isGreaterThan(semver('1.0.0-a.9')) && semver('1.0.0-1').compareTo(semver('1.0.0-a')) == -1
!format.dns1123Label().validate('a-b').hasValue() && format.dns1123Label().validate(self.text).value().size() == 1
!format.dns1123LabelPrefix().validate('ab-').hasValue() && format.dns1035Label().validate('1a').hasValue() && !format.named('a').hasValue()
!format.named('qualifiedName').value().validate('a.b/C').hasValue() && format.uri().validate('a').hasValue() && format.uuid().validate('a').hasValue()
!format.date().validate('2024-02-29').hasValue() && format.datetime().validate('2024-02-29').hasValue() && !format.byte().validate('aGk=').hasValue()
""")

FAILING = lines(r"""
self.absent == 'a'
self.empty == 'a'
self.labels.b == 'a'
self.numbers[4] == 1
self.numbers[-1] == 5
self.holes[1] + 1 == 1
self.absent == 'a' || false
self.numbers.all(n, 10 / (n - 1) > 0)
self.numbers.exists_one(n, 10 / (n - 1) == 2)
self.numbers.transformMapEntry(i, n, {n: i}).size() == 3
self.count % 0 == 0
9223372036854775807 + self.count > 0
-9223372036854775808 / (2 - self.count) > 0
2u - uint(self.count) > 0u
uint(-self.count) > 0u
int(self.ratio * 1e300) > 0
int(self.text) == 0
double(self.text) == 0.0
bool(self.text)
string(b'\xff' + self.data) == ''
0.0 / 0.0 < self.ratio
self.percent > 1
self.port.startsWith('8')
self.port || false
(self.port ? 1 : 2) == 1
self.?absent.value() == ''
self.numbers.filter(n, false).min() == 0
self.text.charAt(13) == ''
self.text.substring(3, 2) == ''
self.text.indexOf('a', -1) == 0
'a'.matches(self.level + '(')
'%d'.format([self.percent]) == ''
(self.level + '%s').format([]) == ''
duration(self.text) > duration('1s')
timestamp(self.text) > self.at
self.at.getHours('Nowhere/Land') == 0
timestamp('9999-12-31T23:59:59Z') + self.waits[0] > self.at
self.at - timestamp('0001-01-01T00:00:00Z') > self.waits[0]
url(self.text).getHost() == ''
quantity(self.text).isInteger()
quantity('1.5').asInteger() == 1
ip(self.text).family() == 4
cidr('10.0.0.0/8').containsIP(self.text)
semver(self.text).major() == 1
""")

REFUSED = lines(r"""
self.count +
self.`text` == ''
self.count
self.port
self.missing == 1
has(self.missing)
has(self)
has(self.?text)
other == 1
self.loose == 1
self.opens[0].a == 1
self.inner.metadata.labels.a == 'b'
self.text.a == 1
self.count == self.ratio
self.count + self.ratio > 0
self.first == self.second
self.text == null
self.words == null
self.count && true
(self.count ? 1 : 2) == 1
(self.flag ? 1 : 'a') == 1
self.words['a'] == ''
self['text'] == ''
size(self) > 0
1 in self.words
self.count.all(n, true)
self.words.all(w, w)
self.words.all(1, true)
self.words.all(w, w, true)
self.words.filter(w, 1) == []
self.words.transformMapEntry(i, w, w) == {}
[1, 'a'].size() == 2
[1, self.port].size() == 2
{'a': 1, 2: 2}.size() == 2
[?1].size() == 1
self.?text == 'a'
self.words.sum() == ''
self.words.sort() == []
self.text.reverse() == ''
math.abs(1) == 1
cel.bind(a, 1, a == 1)
Widget{a: 1} == null
self.text.matches('(')
self.text.find('(') == ''
duration('1d') > duration('1s')
timestamp('2024-02-30T00:00:00Z') > self.at
int('a') == 1
'%d'.format(['a']) == ''
'%s'.format([]) == ''
'%s'.format([1, 2]) == ''
'%y'.format([1]) == ''
'%s'.format([self.first]) == ''
quantity('1') < quantity('2')
quantity('1').sign() == 1
""")
