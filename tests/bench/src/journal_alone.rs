//! What the journal could commit with no host around it: a real run's rows, written over and over
//! into a real journal file by one thread, with every client's write in each commit.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use rusqlite::{Connection, params};

use crate::{Result, load::CLIENTS};

/// `journal` is that of a stopped host, and has a completed run in it.
pub fn runs_per_second(journal: &Path, time: Duration) -> Result<f64> {
    let mut db = Connection::open(journal)?;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 4000;")?;
    let sql = "SELECT progress, run, request, (SELECT group_concat(lines, char(10)) FROM events WHERE run_id = id)
               FROM runs WHERE status = 'completed' LIMIT 1";
    let (progress, run, request, events): (String, String, String, String) =
        db.query_row(sql, [], |row| row.try_into())?;
    let (created, rest) = events.split_once('\n').ok_or("the run has one event")?;

    let (start, mut runs) = (Instant::now(), 0);
    while start.elapsed() < time {
        let ids: Vec<String> = (0..CLIENTS).map(|_| uuid::Uuid::now_v7().to_string()).collect();
        let accept = db.transaction()?;
        for id in &ids {
            let sql =
                "INSERT INTO runs (id, version, owner, status, agent, runtime_id, submitted_by, progress, run, request)
                       VALUES (?1, 1, ?2, 'running', 'demo::agent.echo', 'demo', 'client', ?3, ?4, ?5)";
            accept.prepare_cached(sql)?.execute([id, &ids[0], &progress, &run, &request])?;
            accept.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute(params![id, 1, created])?;
        }
        accept.commit()?;
        let finish = db.transaction()?;
        for id in &ids {
            let sql = "UPDATE runs SET version = 2, owner = NULL, status = 'completed', finished_at = 1 << 41,
                       progress = ?2, run = ?3 WHERE id = ?1 AND version = 1";
            finish.prepare_cached(sql)?.execute([id, &progress, &run])?;
            finish.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute(params![id, 6, rest])?;
        }
        finish.commit()?;
        runs += ids.len();
    }
    Ok(runs as f64 / start.elapsed().as_secs_f64())
}
