//! Attribution: which packages a call belongs to.

use std::collections::BTreeMap;
use std::path::Path;

use grantwall_core::call::{Call, Intent, Served};
use grantwall_core::decide::{Owner, Review, Tie};
use grantwall_core::effect::{Effect, FileOp};
use grantwall_core::review::Disk;
use grantwall_core::skill::{Kind, Mode};
use grantwall_package::{Folders, Located, enclosing, find_server, find_skill, is_skill_file};
use grantwall_store::{Aftermath, Record, RecordId, Run};

use crate::machine::Machine;
use crate::registry::{Met, Registry, Rescan, folder_places};
use crate::{Error, effects, servers, tool_lists};

pub(crate) struct Attribution<'a> {
    registry: Registry<'a>,
    folders: &'a Folders,
    /// Whether the call is made on this machine, whose files then say what its packages are.
    is_here: bool,
    found: BTreeMap<RecordId, (Met, Tie)>,
    /// The packages that are active, or will be once the call is made.
    lasting: BTreeMap<RecordId, Option<String>>,
    /// Set where the gateway knows the call's server.
    pub(crate) served: Option<(Served, Record)>,
}

impl<'a> Attribution<'a> {
    pub(crate) fn new(registry: Registry<'a>, folders: &'a Folders, is_here: bool) -> Self {
        Self { registry, folders, is_here, found: BTreeMap::new(), lasting: BTreeMap::new(), served: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    fn add(&mut self, met: Met, tie: Tie, is_bundling: bool) {
        if matches!(tie, Tie::Active | Tie::Activating) {
            self.lasting.insert(met.record.id, met.place.clone());
        }
        let tie = if is_bundling { Tie::Bundles } else { tie };
        let closest = self.found.get(&met.record.id).map_or(tie, |(_, earlier)| tie.max(*earlier));
        self.found.insert(met.record.id, (met, closest));
    }

    fn add_all(&mut self, found: Vec<Met>, tie: Tie) {
        let has_part = found.iter().any(|met| met.record.kind != Kind::Plugin);
        for met in found {
            let is_bundling = met.record.kind == Kind::Plugin && (has_part || tie == Tie::Active);
            self.add(met, tie, is_bundling);
        }
    }

    fn meet_all(&mut self, packages: &[Located]) -> Result<Vec<Met>, Error> {
        packages.iter().map(|package| self.registry.meet(package)).collect()
    }

    fn named(&mut self, name: &str, fits: impl Fn(&Record) -> bool) -> Result<Option<Met>, Error> {
        let record = self.registry.store.read(|tx| tx.record_named(name))?.filter(fits);
        record.map(|record| self.registry.current(record, Rescan::IfChanged)).transpose()
    }

    pub(crate) fn add_active(&mut self, run: &Run) -> Result<(), Error> {
        let mut active = Vec::new();
        for (id, place) in run.active.iter().filter(|_| !run.has_ended) {
            match place.as_deref().map(|place| self.registry.at(place)).transpose()?.flatten() {
                Some(met) => active.push(met),
                None => active
                    .extend(self.registry.store.read(|tx| tx.record(*id))?.map(|record| Met { record, place: None })),
            }
        }
        self.add_all(active, Tie::Active);
        Ok(())
    }

    /// Says what the call's tool is named in rules.
    pub(crate) fn add_named(&mut self, call: &Call) -> Result<String, Error> {
        if let Some(served) = &call.served {
            let record = self.registry.store.read(|tx| tx.record(served.record))?;
            let record =
                record.ok_or_else(|| Error::Input(format!("the record of `{}` was removed", served.server)))?;
            let declaring = self.declaring(&call.tool, true)?;
            self.add_all(
                [Met { record: record.clone(), place: None }].into_iter().chain(declaring).collect(),
                Tie::Runs,
            );
            self.served = Some((served.clone(), record));
            return Ok(call.tool.clone());
        }
        match &call.intent {
            Intent::Activate(name) => self.add_skill(name, true)?,
            Intent::Invoke { names, are_packages } => {
                names.iter().try_for_each(|name| self.add_skill(name, *are_packages))?
            }
            Intent::Launch { skill: Some(name), .. } => {
                let unknown =
                    || Error::Input(format!("no package is named `{name}`; `grantwall skills list` shows them"));
                let met = self.named(name, |_| true)?.ok_or_else(unknown)?;
                self.add(met, Tie::Runs, false);
            }
            Intent::Outside { spellings } => return self.add_tool(&call.tool, spellings),
            _ => {}
        }
        Ok(call.tool.clone())
    }

    fn add_skill(&mut self, name: &str, must_exist: bool) -> Result<(), Error> {
        // Read whole, `1password:k8s-s3-sync` would be a key and its value.
        let parts = name.splitn(if name.contains("://") { 1 } else { 2 }, ':');
        parts.filter(|_| must_exist).try_for_each(|part| crate::redact::refuse_in_name("skill", part))?;
        let mut found = self.meet_all(&find_skill(name, self.folders))?;
        let is_on_disk = !found.is_empty();
        let bare = name.split_once(':').filter(|_| !is_on_disk);
        found.extend(self.named(name, |record| record.kind != Kind::McpServer && (record.claims_name || !is_on_disk))?);
        if let Some((plugin, _)) = bare {
            found.extend(self.named(plugin, |record| record.kind == Kind::Plugin)?);
        }
        if found.is_empty() && must_exist {
            found.push(self.registry.observe(Kind::Skill, name, None)?);
        }
        self.add_all(found, Tie::Activating);
        Ok(())
    }

    fn add_tool(&mut self, tool: &str, spellings: &[(String, String)]) -> Result<String, Error> {
        let dotted = spellings.iter().map(|(server, name)| (server.as_str(), format!("{server}.{name}")));
        let readings: Vec<(&str, String)> =
            if spellings.is_empty() { vec![(tool, tool.to_owned())] } else { dotted.collect() };
        let mut known = None;
        for (server, tool) in &readings {
            let found = self.owners_of_tool(server, tool)?;
            known = known.or((!found.is_empty()).then_some(tool));
            self.add_all(found, Tie::Runs);
        }
        if let (None, Some((server, tool))) = (known, readings.first()) {
            let met = self.registry.observe(Kind::McpServer, server, Some(tool))?;
            self.add(met, Tie::Runs, false);
        }
        Ok(self
            .served
            .as_ref()
            .map_or_else(|| known.map_or(tool, String::as_str).to_owned(), |(served, _)| served.tool()))
    }

    fn owners_of_tool(&mut self, server: &str, tool: &str) -> Result<Vec<Met>, Error> {
        let mut found: Vec<Met> =
            self.named(server, |record| record.kind == Kind::McpServer && record.claims_name)?.into_iter().collect();
        if found.is_empty() && self.is_here {
            let spelt = tool.get(server.len() + 1..).unwrap_or_default();
            for entry in find_server(server, self.folders) {
                found.push(match servers::behind_entry(&mut self.registry, self.folders, &entry, spelt)? {
                    Some(served) => Met { record: self.served.insert(served).1.clone(), place: None },
                    None => self.registry.meet(&entry)?,
                });
            }
        }
        if found.is_empty() {
            found.extend(self.named(server, |record| record.kind == Kind::McpServer)?);
        }
        found.extend(self.declaring(tool, !found.is_empty())?);
        Ok(found)
    }

    /// A package on disk owns a known server's calls only while it is active. A manifest has no other tie to them.
    fn declaring(&mut self, tool: &str, has_server: bool) -> Result<Vec<Met>, Error> {
        let mut found = Vec::new();
        for record in self.registry.store.read(|tx| tx.records_declaring(&tool_lists::server_of(tool)))? {
            if (record.claims_name || !has_server) && tool_lists::covers(&record, tool) == Some(true) {
                found.push(self.registry.current(record, Rescan::IfChanged)?);
            }
        }
        Ok(found)
    }

    pub(crate) fn add_by_paths(&mut self, call: &Call, effects: &[Effect], machine: &Machine) -> Result<(), Error> {
        let mut seen = std::collections::HashSet::new();
        for (path, runs) in effects::paths(effects).filter(|found| seen.insert(*found)) {
            let tie = match (runs, is_skill_file(&path.tail)) {
                (true, _) => Tie::Runs,
                (false, true) if call.reading_activates => Tie::Activating,
                (false, true) => Tie::Read,
                (false, false) => continue,
            };
            for file in machine.resolve(path, FileOp::Read) {
                let mut found = self
                    .meet_all(&[enclosing(&file.spelt, self.folders), enclosing(&file.real, self.folders)].concat())?;
                for place in self.registry.store.read(|tx| registered_places(tx, &file.real))? {
                    found.extend(self.registry.at(&place)?);
                }
                self.add_all(found, tie);
            }
        }
        Ok(())
    }

    /// `outside_tool` is the call's tool, unless it is the agent's own.
    pub(crate) fn owners(&self, run: &Run, outside_tool: Option<&str>) -> Vec<Owner> {
        let owner = |(Met { record, .. }, tie): &(Met, Tie)| Owner {
            lacks_tool: *tie != Tie::Bundles
                && outside_tool.and_then(|tool| tool_lists::covers(record, tool)) == Some(false),
            ..owner(record, *tie, run)
        };
        self.found.values().map(owner).collect()
    }

    /// What the call makes active, and what a person's yes to it accepts for the run.
    pub(crate) fn aftermath(&self) -> Aftermath {
        let lasting = self.lasting.keys().filter_map(|id| self.found.get(id)).map(|(met, _)| &met.record);
        let accepts =
            lasting.filter(|record| record.standing.mode == Mode::Quarantine).map(|record| record.digest).collect();
        Aftermath { activates: self.lasting.clone(), accepts, ..Aftermath::default() }
    }
}

pub(crate) fn owner(record: &Record, tie: Tie, run: &Run) -> Owner {
    Owner {
        name: record.name.clone(),
        kind: record.kind,
        source: record.source,
        digest: record.digest,
        mode: record.standing.mode,
        cause: record.standing.cause.clone(),
        review: match record.standing.choice {
            _ if run.accepted.contains(&record.digest) && !run.has_ended => Review::ThisRun,
            Some(_) => Review::Done,
            None => Review::Never,
        },
        tie,
        lacks_tool: false,
        granted: record.standing.granted.clone(),
        withheld: record.standing.withheld.clone(),
    }
}

pub(crate) fn registered_places(tx: &grantwall_store::Tx, file: &Path) -> Result<Vec<String>, Error> {
    let mut places = Vec::new();
    for place in folder_places(file) {
        places.extend(tx.location(&place)?.map(|location| location.place));
    }
    Ok(places)
}
