use logmill_catalog::pipeline::{Channel, Medium};
use logmill_catalog::{Alert, Notification, TableName};
use serde_json::Value;

use crate::alert::message;

#[test]
fn any_text_stays_text_in_a_template() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = ["\"", "\\", "\n", "{id}", "{{detail}}", "}", "<!channel>", "\u{0}", "é", "$1"];
    for _ in 0..200 {
        let detail: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let notification = [Notification {
            id: 1,
            created_at: 0,
            alert: Alert::of_failure(&TableName::public("t"), "COPY", None, &detail),
        }];
        let body = |template: &str| {
            let template = Some(template.to_owned());
            let channel =
                Channel { medium: Medium::Webhook, target: String::new(), digest: None, template, routing_key: None };
            serde_json::from_str::<Value>(&message(&channel, &notification).unwrap().body).unwrap()
        };
        assert_eq!(body(r#"{"a": {"b": "{detail}"}, "n": {id}}"#), serde_json::json!({"a": {"b": detail}, "n": 1}));
        assert!(!body("slack")["text"].as_str().unwrap().contains('<'));
    }
}
