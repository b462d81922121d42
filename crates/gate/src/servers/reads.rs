//! Calls at the gateway that write nothing. They are most calls, so each shares one commit with the last one's end.

use grantwall_core::call::Outcome;
use grantwall_store::{Error::Apart, Fact};
use jiff::Timestamp;

use super::{Flight, Passage, ServedCall, Server};
use crate::{Error, Gate};

/// The operations whose good ends are yet to be recorded, and when each came.
#[derive(Default)]
pub struct Answered(Vec<(String, Timestamp)>);

impl Answered {
    /// Gives the flight back if its end cannot wait.
    pub fn add(&mut self, flight: Flight) -> Option<Flight> {
        if flight.writes || !flight.identities.is_empty() {
            return Some(flight);
        }
        self.0.push((flight.operation_id, Timestamp::now()));
        None
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Gate {
    /// As [`Self::authorize_served`], for a call that is quickly judged. It empties `answered` if it records them.
    pub fn authorize_read(
        &mut self,
        server: &Server,
        request: &ServedCall,
        answered: &mut Answered,
    ) -> Result<Passage, Error> {
        let judge = |gate: &mut Self| gate.record_answered(answered).and_then(|()| gate.judge_served(server, request));
        let judged = self.in_one_turn(self.store.scope.workspace, judge).inspect(|_| answered.0.clear());
        match judged.flatten() {
            Err(Error::Store(Apart)) => self.authorize_served(server, request),
            judged => judged.map(|judged| self.told_to_team(judged)),
        }
    }

    pub fn record_answered(&mut self, Answered(ends): &Answered) -> Result<(), Error> {
        let finished = || Fact::Outcome(Outcome::Finished);
        Ok(self.store.write(|tx| ends.iter().try_for_each(|(id, at)| tx.append(id, *at, finished())))?)
    }
}
