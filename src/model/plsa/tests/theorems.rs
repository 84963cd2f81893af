//! Leksin's theorems on the convergence of EM, checked on the kernel's own passes.

use faer::{Mat, Side};

use super::*;

fn log_likelihood(cells: &Cells, theta: &Table, phi: &Table) -> f64 {
    slow_counts(cells, theta, phi, 0.0).2
}

/// Each distribution p moves by (diag(p) − p·pᵀ) · ∇L / (p · ∇L).
#[test]
fn a_step_is_the_gradient_times_a_positive_semidefinite_matrix() {
    let bench = Bench::new();
    let (dataset, folder, job) = (uneven_dataset(&bench, 30, 40, 1.0), bench.folder(), &bench.job);
    let mut em = begin(&dataset, 4, Weighting::Log, &Start::Random(1), &folder, job);
    em.pass(&Rule::default(), job).unwrap();
    let (cells, before) = (cells_of(&dataset, Weighting::Log), <[Table; 2]>::from(tables(&em, &folder, job)));
    em.pass(&Rule::default(), job).unwrap();
    let after = <[Table; 2]>::from(tables(&em, &folder, job));

    let users = (0..30).filter(|user| user % 6 != 0).map(|user| (0..4).map(|topic| (0, user, topic)).collect());
    let topics = (0..4).map(|topic| (0..before[1].len()).map(|item| (1, item, topic)).collect());
    for places in users.chain(topics).collect::<Vec<Vec<(usize, usize, usize)>>>() {
        let of = |tables: &[Table; 2]| {
            Mat::from_fn(places.len(), 1, |at, _| tables[places[at].0][places[at].1][places[at].2])
        };
        let slope = |at: usize, _| {
            let ((table, row, column), step) = (places[at], 1e-7);
            let [up, down] = [step, -step].map(|step| {
                let mut moved = before.clone();
                moved[table][row][column] += step;
                log_likelihood(&cells, &moved[0], &moved[1])
            });
            (up - down) / (2.0 * step)
        };
        let (p, gradient) = (of(&before), Mat::from_fn(places.len(), 1, slope));
        let weight = (p.transpose() * &gradient)[(0, 0)];
        let matrix = Mat::from_fn(p.nrows(), p.nrows(), |a, b| p[(a, 0)] * (f64::from(a == b) - p[(b, 0)]) / weight);
        assert!(matrix.self_adjoint_eigenvalues(Side::Lower).unwrap()[0] > -1e-7);
        assert!((of(&after) - &p - matrix * gradient).norm_max() < 1e-5, "{places:?}");
    }
}

/// The distances of the first passes from where EM ends, on a matrix that two topics explain exactly. Each topic gives
/// the other's items the weight `overlap`.
fn distances(overlap: f64, mixtures: &[f64], passes: usize) -> Vec<f64> {
    let (bench, mut log) = (Bench::new(), String::from("user,item,count\n"));
    for (user, mixture) in mixtures.iter().enumerate() {
        for item in 0..6 {
            let own = if item < 3 { *mixture } else { 1.0 - mixture };
            log += &format!("{user},{item},{}\n", (1 + item % 3) as f64 * (own + overlap * (1.0 - own)));
        }
    }
    let (dataset, folder, job) = (bench.import(log, &Default::default()).unwrap(), bench.folder(), &bench.job);
    let leaning = |id| if dataset.items.get(id).unwrap().as_str() < "3" { [0.8f32, 0.2] } else { [0.2, 0.8] };
    let start = Start::Table(folder.draft_of(&Vec::from_iter((0..6).map(leaning))).unwrap());
    let mut em = begin(&dataset, 2, Weighting::Count, &start, &folder, job);
    let pass = |_| em.pass(&Rule::default(), job).map(|_| tables(&em, &folder, job).1.concat()).unwrap();
    let course: Vec<_> = (0..400).map(pass).collect();
    let distance = |phi: &Vec<f64>| phi.iter().zip(&course[399]).map(|(a, b)| (a - b).abs()).sum();
    course[..passes].iter().map(distance).collect()
}

fn ratios(distances: &[f64]) -> Vec<f64> {
    distances.windows(2).map(|pair| pair[1] / pair[0]).collect()
}

#[test]
fn convergence_is_linear_where_topics_share_cells() {
    let ratios = ratios(&distances(0.2, &[0.9, 0.7, 0.5, 0.3, 0.1], 17));
    assert!(ratios[11..].windows(2).all(|pair| (0.3..0.9).contains(&pair[1]) && (pair[1] - pair[0]).abs() < 0.01));
}

#[test]
fn convergence_is_superlinear_where_each_cell_belongs_to_one_topic() {
    let distances = distances(0.0, &[1.0, 1.0, 0.0, 0.0, 0.0], 6);
    let ratios = ratios(&distances);
    assert!(ratios.is_sorted_by(|a, b| b < a) && ratios[4] < 0.01 && distances[5] < 1e-6, "{distances:?}");
}
