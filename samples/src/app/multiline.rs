//! log4j's layout `%d %-5p [%t] %c - %m%n`, with a stack trace after some errors.

use super::Level;
use super::event::{Event, Field};
use crate::line::Line;
use crate::random::Random;
use crate::shop::expand;

const EXCEPTIONS: &[&str] = &[
    "java.util.concurrent.CompletionException: call to {peer} failed",
    "com.example.shop.OrderException: order {id} cannot be completed",
    r#"java.lang.NullPointerException: Cannot invoke "Price.amount()" because "price" is null"#,
];
const CAUSES: &[&str] = &[
    "java.net.SocketTimeoutException: Read timed out",
    "java.net.ConnectException: Connection refused: /{ip}:8443",
    "java.sql.SQLTransientConnectionException: no connection available after {ms}ms",
];
/// Innermost first.
const FRAMES: &[&str] = &[
    "com.example.shop.client.PeerClient.send(PeerClient.java:141)",
    "com.example.shop.client.Retry.call(Retry.java:57)",
    "com.example.shop.store.Transactions.run(Transactions.java:203)",
    "com.example.shop.Pricing.total(Pricing.java:312)",
    "com.example.shop.Checkout.submit(Checkout.java:88)",
    "java.base/jdk.internal.reflect.DirectMethodHandleAccessor.invoke(DirectMethodHandleAccessor.java:103)",
    "java.base/java.lang.reflect.Method.invoke(Method.java:580)",
    "org.springframework.web.servlet.DispatcherServlet.doDispatch(DispatcherServlet.java:1089)",
    "org.springframework.web.servlet.FrameworkServlet.service(FrameworkServlet.java:885)",
    "org.apache.catalina.core.ApplicationFilterChain.doFilter(ApplicationFilterChain.java:140)",
    "org.apache.catalina.core.StandardWrapperValve.invoke(StandardWrapperValve.java:167)",
    "org.apache.coyote.http11.Http11Processor.service(Http11Processor.java:397)",
    "java.base/java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1144)",
    "java.base/java.lang.Thread.run(Thread.java:1583)",
];

pub fn write(event: &Event, random: &mut Random, line: &mut Line) {
    let level = event.get(Field::Level);
    line.log4j_time(event.epoch_ms).text(" ").text(level).text(if level.len() < 5 { "  [" } else { " [" });
    let pool = if event.get(Field::Job).is_empty() { "http-nio-8080-exec-" } else { "scheduler-" };
    line.text(pool).number(1 + random.skewed(64)).text("] com.example.shop.").text(event.get(Field::Service));
    line.text(".").text(event.get(Field::Type)).text(" - ");
    for character in event.message() {
        line.character(character);
    }
    if event.level == Level::Error && random.percent(50) {
        let depth = random.below(5) as usize;
        exception("\n", EXCEPTIONS, &FRAMES[depth..], random, line);
        if random.percent(40) {
            exception("\nCaused by: ", CAUSES, &FRAMES[..=depth], random, line);
            line.text("\n\t... ").number(FRAMES.len() - depth - 1).text(" more");
        }
    }
}

fn exception(lead: &str, templates: &[&str], frames: &[&str], random: &mut Random, line: &mut Line) {
    expand(random.favour(templates), random, line.text(lead));
    for frame in frames {
        line.text("\n\tat ").text(frame);
    }
}
