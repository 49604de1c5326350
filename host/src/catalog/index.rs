//! Look-up tables, so that routing takes no longer in a large catalog than in a small one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use super::{RuntimeView, phrases::Phrases};

type Views = BTreeMap<String, Arc<RuntimeView>>;

/// What depends on the offers alone, and so outlives changes of health.
#[derive(Debug, Default)]
pub(super) struct Index {
    /// For each capability, the ids of the runtimes that offer it, sorted.
    runtimes: HashMap<String, Vec<Arc<str>>>,
    /// The capabilities that are mutating on one runtime and not on another.
    differing_flags: BTreeSet<String>,
    /// Built when the first objective needs it, which many hosts never see.
    phrases: OnceLock<Phrases>,
}

impl Index {
    pub(super) fn new(views: &Views) -> Self {
        let mut index = Self::default();
        let mut is_mutating = HashMap::new();
        for (id, view) in views {
            let id = Arc::<str>::from(id.as_str());
            for (name, offer) in view.offers.iter() {
                index.runtimes.entry(name.clone()).or_default().push(id.clone());
                if *is_mutating.entry(name).or_insert(offer.is_mutating()) != offer.is_mutating() {
                    index.differing_flags.insert(name.clone());
                }
            }
        }
        index
    }

    pub(super) fn runtimes(&self, capability: &str) -> &[Arc<str>] {
        self.runtimes.get(capability).map_or(&[], Vec::as_slice)
    }

    /// In no order.
    pub(super) fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.runtimes.keys().map(String::as_str)
    }

    pub(super) fn differing_flags(&self) -> &BTreeSet<String> {
        &self.differing_flags
    }

    pub(super) fn phrases(&self, views: &Views) -> &Phrases {
        self.phrases.get_or_init(|| Phrases::new(views.values().flat_map(|view| view.offers.values())))
    }
}

/// Whether one [`Index`] does for both.
pub(super) fn is_same(old: &Views, new: &Views) -> bool {
    fn offers(views: &Views) -> impl Iterator<Item = (&String, *const super::Offers)> {
        views.iter().filter(|(_, view)| !view.offers.is_empty()).map(|(id, view)| (id, Arc::as_ptr(&view.offers)))
    }
    offers(old).eq(offers(new))
}

/// What the runtimes that are on a first probe declare.
#[derive(Debug, Clone, Default)]
pub(super) struct Pending {
    /// One of them declares nothing, and so might serve anything.
    is_open: bool,
    /// Each declared name, and whether any of them flags it.
    declared: HashMap<String, bool>,
    phrases: OnceLock<Phrases>,
}

impl Pending {
    pub(super) fn new(views: &Views) -> Self {
        let mut pending = Self::default();
        for entry in views.values().filter_map(|view| view.pending_entry()) {
            pending.is_open |= entry.provider.capabilities.is_empty();
            for declared in &entry.provider.capabilities {
                *pending.declared.entry(declared.name.clone()).or_default() |= declared.is_mutating();
            }
        }
        pending
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.is_open && self.declared.is_empty()
    }

    pub(super) fn might_serve(&self, capability: &str) -> bool {
        self.is_open || self.declared.contains_key(capability)
    }

    pub(super) fn flags(&self, capability: &str) -> bool {
        self.declared.get(capability) == Some(&true)
    }

    pub(super) fn phrases(&self, views: &Views) -> &Phrases {
        let entries = views.values().filter_map(|view| view.pending_entry());
        self.phrases.get_or_init(|| Phrases::new(entries.flat_map(|entry| &entry.provider.capabilities)))
    }
}
