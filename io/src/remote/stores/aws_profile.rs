//! A profile from the files in `~/.aws`.

use std::collections::HashMap;
use std::path::PathBuf;

use wds_core::{Error, Result, text};

use crate::remote::settings::variable;

type Section = HashMap<String, String>;

pub(super) struct Profile {
    pub name: String,
    settings: Section,
}

impl Profile {
    /// The one that the variables choose. With `must_exist`, a name without a profile is an error.
    pub fn read(must_exist: bool) -> Result<Self> {
        let named = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = named.as_deref().unwrap_or("default");
        let config = read_sections("AWS_CONFIG_FILE", "config");
        let credentials = read_sections("AWS_SHARED_CREDENTIALS_FILE", "credentials");
        let sections =
            [config.get(name), config.get(&format!("profile {name}")), credentials.get(name)];
        if named.is_some() && sections.iter().all(Option::is_none) && must_exist {
            let problem = format!("there is no AWS profile {name}");
            return Err(Error::usage(problem, "Correct AWS_PROFILE, or run `aws configure`"));
        }
        let mut settings: Section = sections.into_iter().flatten().flat_map(Clone::clone).collect();
        let services =
            settings.get("services").and_then(|name| config.get(&format!("services {name}")));
        let endpoint = services.and_then(|services| services.get("s3.endpoint_url"));
        settings.extend(endpoint.map(|url| ("endpoint_url".into(), url.clone())));
        Ok(Self { name: name.into(), settings })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.settings.get(key).filter(|value| !value.is_empty()).cloned()
    }
}

/// An indented key is joined to the one above it, as in `s3.endpoint_url`, which no INI library does.
fn read_sections(path_variable: &str, usual_name: &str) -> HashMap<String, Section> {
    let usual = || Some(PathBuf::from(variable("HOME")?).join(".aws").join(usual_name));
    let path = variable(path_variable).map(PathBuf::from).or_else(usual);
    let bytes = path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let content = text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
    let (mut sections, mut section, mut parent) =
        (HashMap::<_, Section>::new(), String::new(), None);
    for line in content.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if let Some((name, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            (section, parent) = (name.split_whitespace().collect::<Vec<_>>().join(" "), None);
            sections.entry(section.clone()).or_default();
        } else if let Some((key, value)) = line.split_once('=') {
            let (mut key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            match &parent {
                Some(parent) if line.starts_with([' ', '\t']) => key = format!("{parent}.{key}"),
                _ => parent = value.is_empty().then(|| key.clone()),
            }
            sections.entry(section.clone()).or_default().insert(key, value.to_owned());
        }
    }
    sections
}
