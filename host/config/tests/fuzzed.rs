use super::*;
use crate::config::interpolate::expand;
use crate::config::{Secrets, shown};
use crate::fuzz::check;

#[test]
fn any_text_is_interpolated_once_and_its_secrets_are_scrubbed() {
    let samples = [
        "Bearer ${TOKEN} $${kept} ${A:-é b}${file:a/b}$",
        "${https://me:p%40ss@a.example/?key=1234&to=me#x}",
    ];
    check(&samples, |bytes| {
        let text = &*String::from_utf8_lossy(bytes);
        let escaped = expand(&text.replace("${", "$${"), |_| unreachable!());
        assert_eq!(escaped.unwrap(), text);

        // Each reference stands for its own name.
        let (mut secrets, mut values) = (Secrets::default(), Vec::new());
        let expanded = expand(text, |reference| {
            secrets.insert(reference);
            values.push(reference.to_owned());
            Ok(reference.to_owned())
        });
        let Ok(expanded) = expanded else { return };
        let scrubbed = secrets.scrub(&expanded);
        for value in values {
            assert!(expanded.contains(&value));
            let is_secret = value.trim().len() >= 4 && !value.contains('*');
            assert!(!(is_secret && scrubbed.contains(&value)), "{value:?}");
        }
        assert!(secrets.scrub_clipped(&expanded, 9).len() <= 9);
        assert!(!shown(&expanded).contains(['@', '?', '#']));
    });
}

#[test]
fn any_file_is_read_or_refused_with_its_position() {
    let lines = "recover = [\n  { plugin = 'log', a.b = '''x\ny''' }, # why\n]\nrate = '1/s'
        buffer = '64MiB'\nbreaker = { after = 5 }\ndrain_timeout = '${UNSET:-1m 5s}'\noutput = 'a/b/c'
        filters = [{ plugin = 'ttl', sandbox = { http = ['https://a.example'], env.A = 1.5 } }]";
    let properties = format!("{KAFKA}\nproperties = {{ security.protocol = 'SSL', acks = -1 }}");
    check(&[file(PULSAR, lines), file(&properties, "")], |bytes| {
        let text = String::from_utf8_lossy(bytes);
        // `${file:…}` would open whatever the damage names.
        if !text.contains("file:")
            && let Err(error) = parse(&text)
        {
            assert!(error.to_string().contains("pipelines.toml:"), "{error}");
        }
    });
}
