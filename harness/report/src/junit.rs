//! JUnit XML, valid against the schema of Jenkins's xUnit plugin.
//!
//! That schema has no `file` on a test case and no properties inside one, so what is known of a
//! result goes in its text.

use crate::failure::{self, Detail};
use crate::limit::Limit;
use crate::page::{Line, Page};
use crate::text::{Folder, escape, log_lines};
use crate::words;
use indexmap::IndexMap;
use junit_report::{Duration, OffsetDateTime, TestCase, TestResult as Outcome, TestSuite};
use quick_xml::events::{BytesStart, Event};
use std::io;
use warpdiff_results::{Problem, ProblemKind, Report, Status, TestResult};

/// The suite for problems that are no one backend's.
const GENERAL_SUITE: &str = "warpdiff";
/// The most characters in a `message`, which viewers show as a title.
const MESSAGE_LENGTH: usize = 300;

/// What one suite is made from.
#[derive(Default)]
struct Group<'a> {
    results: Vec<&'a TestResult>,
    problems: Vec<&'a Problem>,
}

pub(crate) fn render(report: &Report, folder: &Folder, now: OffsetDateTime) -> io::Result<String> {
    let report = report.checked();
    let groups = groups(&report);
    let started = now.saturating_sub(duration(report.seconds)).truncate_to_second();
    let mut document = junit_report::Report::new();
    for (i, (name, group)) in groups.iter().enumerate() {
        let mut suite = TestSuite::new(&escape(name));
        suite.package = GENERAL_SUITE.to_owned();
        suite.timestamp = started;
        suite.add_testcases(group.results.iter().map(|result| result_case(result, folder)));
        suite.add_testcases(group.problems.iter().map(|p| problem_case(p, name, folder)));
        // JUnit has no place for text above a suite.
        if i == 0 {
            suite.system_err = cdata(&warnings(&report.warnings, folder));
        }
        document.add_testsuite(suite);
    }
    let mut xml = Vec::new();
    document.write_xml(&mut xml).map_err(io::Error::other)?;
    complete(&xml, document.testsuites(), &groups, &report).map_err(io::Error::other)
}

fn groups(report: &Report) -> IndexMap<String, Group<'_>> {
    let mut groups = IndexMap::<String, Group>::new();
    for result in &report.results {
        groups.entry(suite_name(result)).or_default().results.push(result);
    }
    for problem in &report.problems {
        let name = problem.backend.as_ref().map_or(GENERAL_SUITE.to_owned(), |backend| {
            let ran = report.results.iter().find(|result| result.backend == *backend);
            ran.map_or(backend.clone(), suite_name)
        });
        groups.entry(name).or_default().problems.push(problem);
    }
    // Some readers refuse a file with no suite, which an empty shard would give.
    if groups.is_empty() {
        groups.insert(GENERAL_SUITE.to_owned(), Group::default());
    }
    groups
}

fn suite_name(result: &TestResult) -> String {
    if result.backend.is_empty() { GENERAL_SUITE.to_owned() } else { words::runner(result) }
}

fn result_case(result: &TestResult, folder: &Folder) -> TestCase {
    let kind = |otherwise| result.kind.map_or(otherwise, |kind| kind.name()).to_owned();
    let message = message(&failure::headline(result, folder));
    let detail = Detail { folder, message: Limit::LONG, output: Limit::LONG };
    let cause = cdata(&failure::full(result, detail));
    let outcome = match result.status {
        Status::Pass => Outcome::Success,
        Status::Fail => Outcome::Failure { type_: kind("fail"), message, cause },
        Status::Error => Outcome::Error { type_: kind("error"), message, cause },
        Status::Skip => Outcome::SkippedWithCause { type_: "skip".to_owned(), message, cause },
        Status::ExpectedFailure => {
            let message = format!("expected failure: {message}");
            Outcome::SkippedWithCause { type_: "expected-failure".to_owned(), message, cause }
        }
    };
    TestCase {
        result: outcome,
        classname: Some(escape(&suite_name(result)) + words::emulated(result.emulated)),
        system_out: cdata(&facts(result, folder)),
        system_err: cdata(&warnings(&result.warnings, folder)),
        ..TestCase::success(&escape(&result.test), duration(result.seconds))
    }
}

fn problem_case(problem: &Problem, suite: &str, folder: &Folder) -> TestCase {
    let type_ = match problem.kind {
        ProblemKind::Usage => "usage",
        ProblemKind::Unavailable => "unavailable",
        ProblemKind::NothingCompared => "nothing-compared",
        ProblemKind::Interrupted => "interrupted",
        ProblemKind::Incomplete => "incomplete",
        ProblemKind::Mixed => "mixed",
    };
    let name = words::problem(problem);
    let text = folder.relative(&problem.message);
    let message = message(log_lines(&text).first().unwrap_or(&name));
    let mut page = Page::default();
    page.hang(Line::default(), &Limit::LONG.cut(&text));
    TestCase {
        result: Outcome::Error { type_: type_.to_owned(), message, cause: cdata(&page) },
        classname: Some(escape(suite)),
        ..TestCase::success(&escape(&name), Duration::ZERO)
    }
}

/// What a result ran on, and its figures.
fn facts(result: &TestResult, folder: &Folder) -> Page {
    let mut page = Page::default();
    let mut fact = |name: &str, value: &str| {
        if !value.is_empty() {
            page.hang(Line::default().text(name).text(": "), &Limit::LONG.cut(value));
        }
    };
    fact("device", &words::device(result));
    fact("compiler", &result.compiler);
    fact("emulated", &result.emulated.to_string());
    fact(
        crate::investigation::time_name(result),
        &result
            .bench
            .timing
            .as_ref()
            .map(crate::investigation::time_with_spread)
            .unwrap_or_default(),
    );
    fact("relative time", &crate::matrix::relative_time(result).unwrap_or_default());
    fact("cases", &result.cases.to_string());
    fact("max ULP", &words::max_ulp(result).unwrap_or_default());
    fact("error", &crate::tensors::likeness(result));
    fact("noise", &crate::tensors::noise(result));
    fact("sampled", &words::sampled(result));
    fact("against", result.reference.as_deref().unwrap_or_default());
    fact("kernels", crate::check::kernels(result, 0).plain().trim_end());
    fact("renames", &result.renames.join(", "));
    if result.status == Status::Pass {
        fact("message", &folder.relative(result.message.as_deref().unwrap_or_default()));
        fact("output", result.output.as_deref().unwrap_or_default());
    }
    fact("rerun", result.rerun.as_deref().unwrap_or_default());
    page
}

fn warnings(warnings: &[String], folder: &Folder) -> Page {
    let mut page = Page::default();
    for warning in warnings {
        page.hang(Line::default().text("warning: "), &Limit::LONG.cut(&folder.relative(warning)));
    }
    page
}

fn message(line: &str) -> String {
    match line.char_indices().nth(MESSAGE_LENGTH) {
        Some((end, _)) => escape(&line[..end]) + "…",
        None => escape(line),
    }
}

/// junit-report puts text in a CDATA section as it is, so a `]]>` is split over two sections.
fn cdata(page: &Page) -> Option<String> {
    (!page.is_empty()).then(|| page.plain().replace("]]>", "]]]]><![CDATA[>"))
}

/// Whole milliseconds, and few enough that no sum overflows. A NaN gives zero.
fn duration(seconds: f64) -> Duration {
    Duration::milliseconds((seconds.clamp(0.0, 1e9) * 1e3).round() as i64)
}

/// Adds what junit-report can't write: the totals, each suite's count of skips and its properties,
/// line breaks, and times with three decimals (it gives 1.1179999999999999 for 1.118).
fn complete(
    xml: &[u8],
    suites: &[TestSuite],
    groups: &IndexMap<String, Group>,
    report: &Report,
) -> quick_xml::Result<String> {
    let total = |count: fn(&TestSuite) -> usize| suites.iter().map(count).sum::<usize>();
    let mut reader = quick_xml::Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut writer = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
    let mut coming = suites.iter().zip(groups.values());
    loop {
        let mut tag = match reader.read_event()? {
            Event::Eof => return Ok(String::from_utf8_lossy(writer.get_ref()).into_owned() + "\n"),
            Event::Start(tag) => with_round_time(&tag)?,
            event => {
                writer.write_event(event)?;
                continue;
            }
        };
        let mut properties = Vec::new();
        if tag.name().as_ref() == b"testsuites" {
            tag.extend_attributes([
                ("name", GENERAL_SUITE),
                ("tests", &total(TestSuite::tests).to_string()),
                ("failures", &total(TestSuite::failures).to_string()),
                ("errors", &total(TestSuite::errors).to_string()),
                ("time", &format!("{:.3}", duration(report.seconds).as_seconds_f64())),
            ]);
        } else if tag.name().as_ref() == b"testsuite"
            && let Some((suite, group)) = coming.next()
        {
            tag.push_attribute(("skipped", suite.skipped().to_string().as_str()));
            properties = self::properties(&group.results);
            properties.extend(report.commit.iter().map(|commit| ("commit", escape(commit))));
        }
        writer.write_event(Event::Start(tag))?;
        if !properties.is_empty() {
            writer.create_element("properties").write_inner_content(|writer| {
                properties.iter().try_for_each(|(name, value)| {
                    let attributes = [("name", *name), ("value", value.as_str())];
                    writer.create_element("property").with_attributes(attributes).write_empty()?;
                    Ok(())
                })
            })?;
        }
    }
}

fn with_round_time(tag: &BytesStart) -> quick_xml::Result<BytesStart<'static>> {
    let mut rounded = tag.to_owned();
    rounded.clear_attributes();
    for attribute in tag.attributes() {
        let mut attribute = attribute?;
        if attribute.key.as_ref() == b"time"
            && let Ok(seconds) = String::from_utf8_lossy(&attribute.value).parse::<f64>()
        {
            attribute.value = format!("{seconds:.3}").into_bytes().into();
        }
        rounded.push_attribute(attribute);
    }
    Ok(rounded)
}

fn properties(results: &[&TestResult]) -> Vec<(&'static str, String)> {
    let all = |field: fn(&TestResult) -> &str| {
        escape(&words::distinct(results.iter().map(|result| field(result).to_owned())))
    };
    let mut properties = vec![
        ("backend", all(|result| &result.backend)),
        ("label", all(|result| result.label.as_deref().unwrap_or_default())),
        ("device", all(|result| &result.device)),
        ("arch", all(|result| &result.arch)),
        ("compiler", all(|result| &result.compiler)),
    ];
    properties.retain(|(_, value)| !value.is_empty());
    if !results.is_empty() {
        properties.push(("emulated", results.iter().any(|result| result.emulated).to_string()));
    }
    properties
}
