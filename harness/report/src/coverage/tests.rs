use super::*;
use crate::text::Folder;
use serde_json::json;
use warpdiff_results::Report;

fn coverage() -> Coverage {
    let coverage = json!({
        "backends": { "cpu": "cuda", "sim:gfx942": "hip" },
        "files": { "/a b/<k>.cu": {
            "text": "f();\nif (a < b) g();\n</td><script>;\n\nh(); i();\nj();\n",
            "lines": {
                "1": [{ "cpu": 2, "sim:gfx942": 3 }],
                "2": [{ "cpu": 2, "sim:gfx942": 3 }, {}],
                "3": [{}],
                "5": [{}, {}],
                "6": [{ "cpu": 1 }],
            },
        } },
    });
    serde_json::from_value(coverage).unwrap()
}

#[test]
fn lcov_has_a_record_for_each_backend_with_every_line() {
    let wanted = "TN:cuda_cpu SF:/a_b/<k>.cu BRDA:2,0,0,2 BRDA:2,0,1,0 BRDA:5,0,0,- BRDA:5,0,1,- \
        BRF:4 BRH:1 DA:1,2 DA:2,2 DA:3,0 DA:5,0 DA:6,1 LF:5 LH:3 end_of_record \
        TN:hip_sim_gfx942 SF:/a_b/<k>.cu BRDA:2,0,0,3 BRDA:2,0,1,0 BRDA:5,0,0,- BRDA:5,0,1,- \
        BRF:4 BRH:1 DA:1,3 DA:2,3 DA:3,0 DA:5,0 DA:6,0 LF:5 LH:2 end_of_record ";
    assert_eq!(lcov::render(&coverage()).unwrap(), wanted.replace(' ', "\n").replace("a_b", "a b"));
}

#[test]
fn the_summary_counts_what_no_backend_ran() {
    assert_eq!(
        summary(&coverage()),
        "2 of 5 lines of device code never ran; 1 ran only in part (not run: /a b/<k>.cu:3-5)"
    );
}

#[test]
fn the_page_shows_source_as_text() {
    let report = Report { coverage: Some(coverage()), ..Report::default() };
    let page = crate::html::render(&report, &Folder::default()).unwrap();
    assert!(!page.contains("<script") && !page.contains("<k>"));
    let row = |source| page.lines().find(|row| row.contains(source)).unwrap();
    assert!(row("&lt;script&gt;").contains(r#"<tr class="never"><td>0</td><td>0</td>"#));
    assert!(row("a &lt; b").contains("in part") && row("j();").contains("on some"));
}

#[test]
fn counts_add_up_unless_the_text_differs() {
    let (mut sum, mut edited) = (coverage(), coverage());
    assert_eq!(sum.add(coverage()), [""; 0]);
    edited.files.values_mut().for_each(|file| file.text.insert(0, '\n'));
    assert_eq!(sum.add(edited).len(), 1);
    let lines = sum.files["/a b/<k>.cu"].lines.values();
    assert_eq!(Vec::from_iter(lines.map(|line| line.cases("cpu"))), [4, 4, 0, 0, 2]);
}
