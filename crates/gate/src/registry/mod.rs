//! Keeps records true to the disk: meets new packages, and notices changed ones.

pub(crate) mod changes;
mod naming;
mod scanning;
mod served;

use std::path::Path;
use std::time::Instant;

pub(crate) use changes::{emit, save};
use grantwall_core::Digest;
use grantwall_core::skill::{Kind, Mode, Source};
use grantwall_package::Located;
use grantwall_policy::Policy;
use grantwall_store::{Location, Record, Store};
use jiff::Timestamp;
pub(crate) use naming::{folder_places, place_of};
pub(crate) use scanning::Sighting;
pub(crate) use served::{is_served, served_places};

use crate::Error;

pub(crate) struct Registry<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) policy: &'a Policy,
    pub(crate) project: &'a Path,
    pub(crate) now: Timestamp,
    /// On a call's path, scans are given up at this time, and the package is held.
    pub(crate) deadline: Option<Instant>,
}

/// A record, and the place where it was met.
#[derive(Debug, Clone)]
pub(crate) struct Met {
    pub(crate) record: Record,
    pub(crate) place: Option<String>,
}

impl Registry<'_> {
    pub(crate) fn at(&mut self, place: &str) -> Result<Option<Met>, Error> {
        let found = self.store.read(|tx| match tx.location(place)? {
            Some(location) => Ok::<_, Error>(tx.record(location.skill)?.map(|record| (record, location))),
            None => Ok(None),
        })?;
        found.map(|(record, location)| self.refresh(record, location, Rescan::IfChanged)).transpose()
    }

    /// The record as its own place now shows it.
    pub(crate) fn current(&mut self, record: Record, rescan: Rescan) -> Result<Met, Error> {
        if record.place.as_deref().is_some_and(|place| place.starts_with(naming::GIVEN)) {
            return Ok(Met { place: record.place.clone(), record });
        }
        let location = self.store.read(|tx| record.place.as_deref().map_or(Ok(None), |place| tx.location(place)))?;
        match location {
            Some(location) => self.refresh(record, location, rescan),
            None => Ok(Met { record, place: None }),
        }
    }

    fn refresh(&mut self, mut record: Record, location: Location, rescan: Rescan) -> Result<Met, Error> {
        let place = Some(location.place.clone());
        let Some(package) = naming::package_at(&location).filter(|package| package.path.exists()) else {
            return Ok(Met { record, place });
        };
        let stamp = package.stamp(&self.policy.limits()).ok();
        if rescan == Rescan::IfChanged && stamp.is_some() && stamp == location.stamp {
            return Ok(Met { record, place });
        }
        let sighting = self.sight_apart(package, stamp, record.source)?;
        if !sighting.is_scanned {
            record.digest = sighting.report.digest;
            record.standing.tighten(Mode::Quarantine, "it may have changed, and is too large to check during a call");
            return Ok(Met { record, place });
        }
        self.enter(sighting)
    }

    /// A turn keeps all other writers waiting, so no scan runs in one.
    fn sight_apart(&mut self, package: Located, stamp: Option<Digest>, source: Source) -> Result<Sighting, Error> {
        if self.store.is_in_turn() {
            return Err(grantwall_store::Error::Apart.into());
        }
        Ok(self.sight(package, stamp, source))
    }

    /// The record of a package that an agent is about to use. One that nobody registered is auto-detected.
    pub(crate) fn meet(&mut self, package: &Located) -> Result<Met, Error> {
        let package = package.absolute().unwrap_or_else(|_| package.clone());
        if let Some(met) = self.at(&place_of(&package))? {
            return Ok(met);
        }
        let stamp = package.stamp(&self.policy.limits()).ok();
        let sighting = self.sight_apart(package, stamp, Source::AutoDetected)?;
        self.enter(sighting)
    }

    /// The record of something that was seen in a call and is nowhere on disk.
    pub(crate) fn observe(&mut self, kind: Kind, name: &str, tool: Option<&str>) -> Result<Met, Error> {
        let sighting = Sighting::observed(kind, name, tool);
        match self.at(&sighting.place)? {
            Some(met) => Ok(met),
            None => self.enter(sighting),
        }
    }

    pub(crate) fn register(&mut self, package: &Located, source: Option<Source>) -> Result<Record, Error> {
        let package =
            package.absolute().map_err(|error| Error::Input(format!("{}: {error}", package.path.display())))?;
        let (stamp, source) = (package.stamp(&self.policy.limits()).ok(), source.unwrap_or(package.default_source()));
        let sighting = self.sight(package, stamp, source);
        self.store.write(|tx| changes::register(tx, sighting, self.now))
    }

    /// The installer knows where a package came from, whatever its record said before.
    pub(crate) fn install(&mut self, package: Located, source: Source) -> Result<Record, Error> {
        let stamp = package.stamp(&self.policy.limits()).ok();
        let sighting = Sighting { is_installed: true, ..self.sight(package, stamp, source) };
        Ok(self.enter(sighting)?.record)
    }

    /// Like [`Self::meet`], for a package that a person has been shown.
    pub(crate) fn adopt(&mut self, package: &Located, report: grantwall_core::skill::Report) -> Result<Met, Error> {
        // With no stamp, the first call compares the content with what the person saw.
        self.enter(Sighting::of(package.absolute().unwrap_or_else(|_| package.clone()), None, report))
    }

    fn enter(&mut self, sighting: Sighting) -> Result<Met, Error> {
        let place = Some(sighting.place.clone());
        let record = self.store.write(|tx| changes::enter(tx, sighting, self.project, self.now))?;
        Ok(Met { record, place })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rescan {
    IfChanged,
    Always,
}
