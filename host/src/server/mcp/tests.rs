use super::*;

#[test]
fn only_the_latest_short_ids_of_cancelled_requests_are_kept() {
    let (mut cancelled, id) = (VecDeque::new(), |text: String| RequestId::String(text.into()));
    (0..2 * MOST_REQUESTS).for_each(|number| remember(&mut cancelled, id(number.to_string())));
    remember(&mut cancelled, id("x".repeat(256)));
    remember(&mut cancelled, id("x".repeat(257)));
    assert_eq!((cancelled.len(), cancelled.front()), (MOST_REQUESTS, Some(&id("x".repeat(256)))));
}
