//! The key of a package's place, and the names that it may take.

use std::path::Path;

use grantwall_core::Digest;
use grantwall_core::skill::Kind;
use grantwall_package::Located;
use grantwall_store::Location;

/// Begins the place of a manifest that came with a request, and so cannot change on disk.
pub(super) const GIVEN: &str = "given:";

/// A folder may be a skill and a plugin at once, and one file may configure many servers.
pub(crate) fn place_of(package: &Located) -> String {
    let path = package.path.display();
    if package.is_given() {
        return format!("{GIVEN}{}", package.name);
    }
    if package.is_served() {
        return format!("{}{path}", super::served_places(&package.name));
    }
    if package.is_folder() || package.is_manifest() {
        return format!("{path}#{}", package.kind);
    }
    format!("{path}#{}", Digest::of(serde_json::json!(package).to_string()).short())
}

/// The places of the packages that could hold a file.
pub(crate) fn folder_places(file: &Path) -> impl Iterator<Item = String> {
    let kinds = [Kind::Skill, Kind::Plugin, Kind::McpServer];
    let folders = file.ancestors().skip(usize::from(!file.is_dir()));
    folders.flat_map(move |folder| kinds.map(|kind| format!("{}#{kind}", folder.display())))
}

pub(super) fn package_at(location: &Location) -> Option<Located> {
    serde_json::from_value(location.package.clone()).ok()
}

/// Its own name, then that name qualified by its plugin or project, then by number.
pub(super) fn names(name: &str, package: Option<&Located>, project: &Path) -> impl Iterator<Item = String> {
    let in_project = package.is_none_or(|package| package.path.starts_with(project));
    let folder = project.file_name().filter(|_| in_project).map(|folder| folder.to_string_lossy().into_owned());
    let qualifier = package.and_then(|package| package.plugin.clone()).or(folder).unwrap_or_else(|| "user".to_owned());
    let qualified = format!("{qualifier}:{name}");
    [name.to_owned(), qualified.clone()].into_iter().chain((2..).map(move |number| format!("{qualified}:{number}")))
}
