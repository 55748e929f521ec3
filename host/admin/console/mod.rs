//! Serves the console's page. Its files hold no data, so they need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("page/", $name))),)*] };
}

const FILES: &[(&str, &str)] = embed![
    "actions.js",
    "api.js",
    "base.css",
    "charts.css",
    "charts.js",
    "dom.js",
    "flow.css",
    "flow.js",
    "format.js",
    "health.js",
    "history.js",
    "icon.svg",
    "json.js",
    "layout.css",
    "letter.js",
    "letters.css",
    "letters.js",
    "main.js",
    "messages.js",
    "overview.js",
    "pipeline.js",
    "plugins.js",
    "replay.js",
    "route.js",
    "shell.js",
    "widgets.css",
    "widgets.js",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let index = Router::new().route("/", get(Html(include_str!("page/index.html"))));
    FILES.iter().fold(index, |router, &(name, text)| {
        let file = ([(CONTENT_TYPE, media_type(name))], text);
        router.route(&format!("/console/{name}"), get(file))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
