//! The results as a picture: latency and bandwidth by size, and the cost of monitoring.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::results::{Results, Speed, size_name};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// A blue and an orange that colour-blind readers can tell apart.
const COLORS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0)];
const FONT: &str = "sans-serif";
const GRID: RGBColor = RGBColor(225, 225, 225);

pub fn svg(results: &Results) -> Drawn<String> {
    let mut text = String::new();
    {
        let page = SVGBackend::with_string(&mut text, (1100, 760)).into_drawing_area();
        page.fill(&WHITE)?;
        let (top, bottom) = page.split_vertically(400);
        let (left, right) = top.split_horizontally(550);
        curves(&left, results, "Latency, one way (µs)", |speed| speed.latency)?;
        curves(&right, results, "Bandwidth (MB/s)", |speed| speed.bandwidth)?;
        costs(&bottom, results)?;
        page.present()?;
    }
    Ok(text)
}

fn frame<'a, 'b, 'c>(area: &'a Area<'b>, title: &str) -> ChartBuilder<'a, 'c, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.caption(title, (FONT, 22)).margin(16).x_label_area_size(44).y_label_area_size(60);
    builder
}

fn swatch(color: RGBColor) -> impl Fn((i32, i32)) -> Rectangle<(i32, i32)> {
    move |(x, y)| Rectangle::new([(x, y - 5), (x + 16, y + 5)], color.filled())
}

fn span(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
}

fn curves(area: &Area, results: &Results, title: &str, figure: fn(Speed) -> f64) -> Drawn {
    let points = || results.curves.iter().flat_map(|curve| &curve.points);
    let (least, most) = span(points().map(|&(_, speed)| figure(speed)));
    let (first, last) = span(points().map(|&(bytes, _)| bytes.ilog2().into()));
    let decades = 10f64.powf(least.log10().floor())..10f64.powf(most.log10().ceil());
    let mut chart = frame(area, title).build_cartesian_2d(first as u32..last as u32, decades.log_scale())?;
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT).bold_line_style(GRID).label_style((FONT, 15)).x_desc("bytes");
    mesh.x_label_formatter(&|power| size_name(1 << power))
        .y_label_formatter(&|&value| (value as f32).to_string())
        .draw()?;
    for (curve, color) in results.curves.iter().zip(COLORS) {
        let line = curve.points.iter().map(|&(bytes, speed)| (bytes.ilog2(), figure(speed)));
        let series = LineSeries::new(line, color.filled().stroke_width(2)).point_size(3);
        chart.draw_series(series)?.label(&curve.path).legend(swatch(color));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font((FONT, 15)).draw()
}

fn costs(area: &Area, results: &Results) -> Drawn {
    let shares: Vec<_> = results.costs.iter().map(|cost| cost.share()).map(|it| [it.mean, it.median]).collect();
    let (least, most) = span(shares.iter().flatten().copied().chain([0.0, 1.0]));
    let mut chart = frame(area, "What monitoring adds to operations on 8 bytes (%)")
        .build_cartesian_2d(-0.5..shares.len() as f64 - 0.5, least * 1.1..most * 1.1)?;
    let name =
        |&place: &f64| results.costs.get(place.round() as usize).map_or(String::new(), |it| it.operation.clone());
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT).bold_line_style(GRID).label_style((FONT, 15)).disable_x_mesh();
    mesh.x_labels(shares.len()).x_label_formatter(&name).draw()?;
    for (side, (label, color)) in ["mean", "median"].into_iter().zip(COLORS).enumerate() {
        let bar = |(place, share): (usize, &[f64; 2])| {
            let left = place as f64 + 0.3 * (side as f64 - 1.0);
            Rectangle::new([(left, 0.0), (left + 0.3, share[side])], color.filled())
        };
        chart.draw_series(shares.iter().enumerate().map(bar))?.label(label).legend(swatch(color));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font((FONT, 15)).draw()
}
