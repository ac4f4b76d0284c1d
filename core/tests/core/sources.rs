//! Brace lists, variables, commands and credentials. Files and folders are tested with the driver.

use wds_core::source::{Location, Surroundings, redact};
use wds_core::{Kind, Result, ShardList};

use crate::support::{assert_says, options};

struct Variables(&'static [(&'static str, &'static str)]);

impl Surroundings for Variables {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    }
}

fn resolve(source: &str) -> Result<ShardList> {
    let variables = &[("WDS_ROOT", "/data/${SET}"), ("WDS_SET", "{a,b}"), ("WDS_LOOP", "x${LOOP}")];
    ShardList::resolve([source], &options(""), &Variables(variables))
}

#[test]
fn sources_expand_as_in_webdataset() {
    for (source, expected) in [
        ("{08..11}", "08|09|10|11"),
        ("{8..010}", "008|009|010"),
        ("{8..10}", "8|9|10"),
        ("{0..2}", "0|1|2"),
        ("{3..1}", "3|2|1"),
        ("{-01..1}", "-01|000|001"),
        ("{0..9..4}", "0|4|8"),
        ("{9..0..-4}", "9|5|1"),
        ("{1..2..0}", "1|2"),
        ("x{a,b{1..2},}", "xa|xb1|xb2|x"),
        ("{a,b}{1,2}", "a1|a2|b1|b2"),
        ("{Y..b}", "Y|Z|a|b"),
        ("{a..e..2}", "a|c|e"),
        ("{1..2,5}", "1..2|5"),
        ("{x}{}{a..3}", "{x}{}{a..3}"),
        ("{{1,2}}", "{1}|{2}"),
        (r"{a\,b,c}", "a,b|c"),
        (r"\{a,b\}", "{a,b}"),
        (r"C:\d\x.tar", r"C:\d\x.tar"),
        ("a.tar::b{1,2}.tar", "a.tar|b1.tar|b2.tar"),
        ("${ROOT}/$X.tar", "/data/a/$X.tar|/data/b/$X.tar"),
        ("pipe:cat {1,2}.tar::-", "pipe:cat 1.tar|pipe:cat 2.tar|-"),
        ("http://[::1]:80/{1,2}.tar::b", "http://[::1]:80/1.tar|http://[::1]:80/2.tar|b"),
        ("pipe:curl http://[::1]/a.tar", "pipe:curl http://[::1]/a.tar"),
        ("https://h/{1,2}?q={3,4}::${X}", "https://h/1?q={3,4}::${X}|https://h/2?q={3,4}::${X}"),
        ("s3://{a,b}/x", "s3://{a,b}/x"),
    ] {
        let urls: Vec<_> =
            resolve(source).unwrap().iter().map(|shard| shard.url().to_owned()).collect();
        assert_eq!(urls.join("|"), expected, "{source}");
    }
}

#[test]
fn bad_sources_are_refused_with_the_reason() {
    for (source, words) in [
        ("{a", &["{a", "without a }"][..]),
        ("a}", &["without a {"]),
        ("${UNSET}.tar", &["WDS_UNSET"]),
        ("${LOOP}", &["names itself"]),
        ("a::", &["empty"]),
        (&("{".repeat(5000) + &"}".repeat(5000)), &["nested"]),
    ] {
        let error = resolve(source).unwrap_err();
        assert_eq!(error.kind(), Kind::Usage);
        assert_says(&error, words);
    }
}

#[test]
fn huge_lists_are_lazy_up_to_their_limit() {
    let list = resolve("{0000..9999}/{000..999}.tar").unwrap();
    assert_eq!((list.len(), list.get(1_234_567).unwrap().url()), (10_000_000, "1234/567.tar"));
    assert_eq!(list.get(10_000_000), None);
    for source in ["{0..10000000}", "{0..99999999999999999999999}", &"{0..9}".repeat(40)] {
        assert_says(&resolve(source).unwrap_err(), &["limit", "max_shards"]);
    }
}

#[test]
fn secure_mode_refuses_every_command() {
    for source in ["pipe:cat a", "a::pipe:cat a", "{a,pipe:cat a}", "p{a,i}pe:cat a"] {
        let refused =
            ShardList::resolve([source], &options(""), &Variables(&[("WDS_SECURE", "1")]));
        assert_says(&refused.unwrap_err(), &["WDS_SECURE"]);
    }
}

#[test]
fn addresses_have_their_meaning() {
    for (address, location) in [
        ("a#1:b.tar", Location::Path("a#1:b.tar".into())),
        ("file:///a%20b.tar", Location::Path("/a b.tar".into())),
        ("file://localhost/a.tar", Location::Path("/a.tar".into())),
        ("file:a.tar", Location::Path("a.tar".into())),
        ("pipe:cat a", Location::Command("cat a")),
        ("s3://bucket/a.tar", Location::Remote("s3")),
        ("-", Location::StandardInput),
    ] {
        assert_eq!(Location::of(address), location);
    }
}

#[test]
fn credentials_are_masked_and_the_shard_stays_visible() {
    for address in [
        "https://user:SECRET@host/a.tar",
        "https://host/a.tar?X-Amz-Signature=SECRET",
        "pipe:curl -s 'https://host/a.tar?sig=SECRET&x=1'",
        "pipe:curl -H 'Authorization: Bearer SECRET' https://host/a.tar",
        "pipe:curl -H\"X-Thing: SECRET\" https://host/a.tar",
        "pipe:curl -u me:SECRET https://host/a.tar",
        "pipe:wget --password=SECRET --header=X:SECRET https://me:SECRET@host/a.tar",
        "pipe:AWS_SECRET_ACCESS_KEY=SECRET aws s3 cp s3://host/a.tar -",
        "pipe:fetch --token SECRET host/a.tar",
        "pipe:ssh box \"curl -H 'Authorization: Bearer SECRET' https://host/a.tar\"",
    ] {
        let shown = redact(address);
        assert!(!shown.replace("AWS_SECRET", "").contains("SECRET"), "{shown}");
        assert!(shown.contains("host/a.tar"), "{shown}");
    }
    assert_eq!(redact("pipe:cat keys/a.tar; exit 3"), "pipe:cat keys/a.tar; exit 3");
}
