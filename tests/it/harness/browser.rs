//! Headless Chromium, through chromedriver.
//!
//! `ROWFERRY_TEST_BROWSER` names the browser; unset, it is `chromium` on PATH, or whichever chromedriver finds.
//! With `ROWFERRY_TEST_SCREENSHOTS=FOLDER`, [`Browser::inspect`] saves each page there in four ways.
//! A browser fails its test, when it is dropped, if its console holds an error that nobody expected.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;

use super::site::{Client, PASSWORD, Reply};
use super::{Process, Value, eventually, json};

const AXE_VERSION: &str = "4.14.1";
const WIDE: u32 = 1440;
const PHONE: u32 = 390;
/// A4, less a browser's margins.
const PAPER: u32 = 717;

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";

static SCREENSHOTS: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("ROWFERRY_TEST_SCREENSHOTS").map(PathBuf::from));

/// The accessibility checker, fetched with npm on first use.
static AXE: LazyLock<String> = LazyLock::new(|| {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let folder = cache.join(format!("rowferry/axe-{AXE_VERSION}"));
    let script = folder.join("node_modules/axe-core/axe.min.js");
    if !script.exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", &format!("axe-core@{AXE_VERSION}")]);
        Process::spawn(npm.arg("--prefix").arg(&folder)).wait().assert_ok();
    }
    std::fs::read_to_string(script).unwrap()
});

const DRIVER_READY: &str = "started successfully on port";

/// chromedriver picks a port that is free for IPv6, and exits if another test has the same one for IPv4.
fn start_driver() -> Process {
    let mut attempts = std::iter::repeat_with(|| Process::spawn(Command::new("chromedriver").arg("--port=0"))).take(5);
    let has_started = |driver: &Process| {
        eventually("chromedriver starts or exits", || {
            !driver.is_running() || driver.so_far().output().contains(DRIVER_READY)
        });
        driver.is_running()
    };
    attempts.find(has_started).expect("chromedriver starts")
}

pub struct Browser {
    session: Client,
    site: String,
    _driver: Process,
}

impl Browser {
    pub fn start(site: &str) -> Self {
        let driver = start_driver();
        let line = driver.wait_for_output(DRIVER_READY);
        let url = format!("http://127.0.0.1:{}/session", line.rsplit(' ').next().unwrap().trim_end_matches('.'));
        let wanted = json!({"goog:chromeOptions": chrome_options(), "goog:loggingPrefs": {"browser": "SEVERE"}});
        let made =
            Client::at(&url).post("", json!({"capabilities": {"alwaysMatch": wanted}})).assert_status(200).json();
        let session = Client::at(&format!("{url}/{}", made["value"]["sessionId"].as_str().unwrap()));
        let browser = Self { session, site: site.to_owned(), _driver: driver };
        browser.emulate(WIDE, "light");
        browser
    }

    /// Ends whichever session there was.
    pub fn sign_in(&self, user: &str) {
        self.devtools("Network.clearBrowserCookies", json!({}));
        self.open("/login").fill("Name", user).fill("Password", PASSWORD).click("Sign in").wait_for("Overview");
    }

    pub fn open(&self, path: &str) -> &Self {
        self.call("/url", json!({"url": format!("{}{path}", self.site)}));
        self
    }

    /// Runs a function's body in the page. It may `await`.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return (async () => {{ {body} }})()"), "args": []}))
    }

    pub fn path(&self) -> String {
        self.script("return location.pathname + location.search").as_str().unwrap().to_owned()
    }

    /// What the first element that matches a CSS selector shows. Empty if there is none, or between two pages.
    pub fn text(&self, selector: &str) -> String {
        let script = "const found = document.readyState == 'complete' && document.querySelector(arguments[0]); \
            return found ? found.innerText ?? found.textContent : ''";
        let text = self.try_call("/execute/sync", json!({"script": script, "args": [selector]}));
        text.ok().and_then(|text| text.as_str().map(str::to_owned)).unwrap_or_default()
    }

    /// Waits until the page's content shows the text.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait_for_in("main", text)
    }

    #[track_caller]
    pub fn wait_for_in(&self, selector: &str, text: &str) -> &Self {
        eventually(&format!("{selector} shows {text:?}"), || self.text(selector).contains(text));
        self
    }

    /// Clicks the link or button with that text or label, once there is one.
    #[track_caller]
    pub fn click(&self, text: &str) -> &Self {
        let named = format!(r#"normalize-space()="{text}" or @aria-label="{text}" or strong="{text}""#);
        self.act(&format!("(//a | //button[not(@disabled)] | //summary)[{named}]"), "click", json!({}))
    }

    /// Types into the field whose label starts with that text. It chooses from a menu too.
    #[track_caller]
    pub fn fill(&self, label: &str, text: &str) -> &Self {
        let field = field(label);
        self.act(&field, "click", json!({}));
        self.script("document.activeElement.select?.()");
        self.act(&field, "value", json!({"text": text}))
    }

    #[track_caller]
    pub fn tick(&self, label: &str) -> &Self {
        self.act(&field(label), "click", json!({}))
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) -> &Self {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.call(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes.collect::<Vec<_>>()}]}),
        );
        self
    }

    /// Presses the mouse on an element, and lets go after `meanwhile`.
    pub fn press_and_hold(&self, selector: &str, meanwhile: impl FnOnce()) -> &Self {
        let place =
            self.script(&format!("return document.querySelector({selector:?}).getBoundingClientRect().toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 5.0);
        let mouse = |kind| json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
        self.devtools("Input.dispatchMouseEvent", mouse("mousePressed"));
        meanwhile();
        self.devtools("Input.dispatchMouseEvent", mouse("mouseReleased"));
        self
    }

    /// The errors in the console since the last call. Taking them says that they were expected.
    pub fn take_errors(&self) -> Vec<String> {
        let entries = self.call("/se/log", json!({"type": "browser"}));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }

    /// Checks the page: accessible in light and dark, no wider than a phone, and with nothing from another host.
    #[track_caller]
    pub fn inspect(&self, name: &str) -> &Self {
        self.call("/execute/sync", json!({"script": *AXE, "args": []}));
        for (width, scheme) in [(PHONE, "dark"), (WIDE, "light")] {
            self.emulate(width, scheme);
            let faults = self.script(include_str!("inspect.js"));
            assert_eq!(faults, json!([]), "{name}, {width} px wide, {scheme}: {faults:#}");
        }
        if let Some(folder) = &*SCREENSHOTS {
            for (width, scheme) in [(PHONE, "light"), (PHONE, "dark"), (WIDE, "dark"), (WIDE, "light")] {
                self.emulate(width, scheme);
                self.save_picture(&folder.join(format!("{name}-{width}-{scheme}.png")));
            }
        }
        self
    }

    /// Checks that the page fits a sheet of A4, where nothing scrolls, and gives the text that would be printed.
    #[track_caller]
    pub fn inspect_print(&self, name: &str) -> String {
        self.emulate(PAPER, "light");
        self.devtools("Emulation.setEmulatedMedia", json!({"media": "print"}));
        if let Some(folder) = &*SCREENSHOTS {
            self.save_picture(&folder.join(format!("{name}-print.png")));
        }
        let overflows =
            "return [...document.querySelectorAll('html, .card')].some(box => box.scrollWidth > box.clientWidth)";
        assert_eq!(self.script(overflows), false, "{name} is wider than the paper");
        let text = self.text("body");
        self.emulate(WIDE, "light");
        text
    }

    fn save_picture(&self, path: &Path) {
        let clip = self
            .script("return {x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight}");
        let shot = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    fn emulate(&self, width: u32, scheme: &str) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    /// Tries again until it works, since a live page may replace the element at any moment.
    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) -> &Self {
        eventually(&format!("it can {action} {xpath}"), || {
            let found = self.try_call("/element", json!({"using": "xpath", "value": xpath}));
            let id = found.ok().and_then(|found| Some(found.as_object()?.values().next()?.as_str()?.to_owned()));
            id.is_some_and(|id| self.try_call(&format!("/element/{id}/{action}"), body.clone()).is_ok())
        });
        self
    }

    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    fn try_call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = self.session.post(path, body);
        let value = reply.json()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let (errors, shown) = (self.take_errors(), self.text("main"));
        Reply::read(self.session.open("DELETE", "", String::new()));
        if std::thread::panicking() {
            eprintln!("--- the browser showed:\n{shown}\n--- its console: {errors:#?}");
        } else {
            assert!(errors.is_empty(), "errors in the browser's console: {errors:#?}");
        }
    }
}

fn field(label: &str) -> String {
    let labelled = format!(r#"ancestor::label[starts-with(normalize-space(), "{label}")] or @aria-label="{label}""#);
    format!("(//input | //select | //textarea)[{labelled}]")
}

fn chrome_options() -> Value {
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--hide-scrollbars",
    ];
    // Chromium does not start as root with its sandbox on.
    if Process::spawn(Command::new("id").arg("-u")).wait().stdout.trim() == "0" {
        flags.push("--no-sandbox");
    }
    let mut options = json!({"args": flags});
    let folders = std::env::var_os("PATH").unwrap();
    let mut on_path = std::env::split_paths(&folders).map(|folder| folder.join("chromium"));
    let named = std::env::var_os("ROWFERRY_TEST_BROWSER").map(PathBuf::from);
    if let Some(binary) = named.or(on_path.find(|path| path.exists())) {
        options["binary"] = json!(binary);
    }
    options
}
