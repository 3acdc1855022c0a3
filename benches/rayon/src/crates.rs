//! Programs on crates that use rayon inside.

use std::fs;

use ndarray::parallel::prelude::*;
use ndarray::{Array2, Axis, Zip, s};

use crate::kernels::numbers;
use crate::timing::{Measured, Row, wall};

pub const ROWS: &[Row] = &[
    ("ndarray", stencil),
    ("jwalk", walk),
    #[cfg(feature = "polars")]
    ("polars", || query().unwrap()),
];

/// Ten steps of smoothing a grid, and then the total of each row.
fn stencil() -> Measured {
    let start = Array2::from_shape_vec((500, 500), numbers(500 * 500)).unwrap();
    wall(|| {
        let (mut grid, mut next) = (start.clone(), start.clone());
        for _ in 0..10 {
            Zip::from(next.slice_mut(s![1..499, 1..499]))
                .and(grid.windows((3, 3)))
                .par_for_each(|cell, around| *cell = around.sum() / 9);
            std::mem::swap(&mut grid, &mut next);
        }
        let rows = grid.axis_iter(Axis(0)).into_par_iter();
        rows.map(|row| row.sum()).collect::<Vec<_>>()
    })
}

/// A sorted listing of 4,000 files in 400 folders.
fn walk() -> Measured {
    let root = tempfile::tempdir().unwrap();
    for n in 0..4000 {
        let folder = root.path().join(format!("{}/{}", n % 20, n % 400));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(n.to_string()), "").unwrap();
    }
    wall(|| {
        let entries = jwalk::WalkDir::new(&root)
            .min_depth(1)
            .sort(true)
            .into_iter();
        entries.map(|it| it.unwrap().file_name).collect::<Vec<_>>()
    })
}

/// Joins a million sales to their shops, and totals them by region.
#[cfg(feature = "polars")]
fn query() -> polars::error::PolarsResult<Measured> {
    use polars::prelude::*;

    let amounts = numbers(1_000_000);
    let shop: Vec<_> = amounts.iter().map(|n| n / 7 % 10_000).collect();
    let sales = df!("shop" => shop, "amount" => amounts)?;
    let (shop, region): (Vec<u64>, Vec<u64>) = (0..10_000).map(|n| (n, n * n % 101)).unzip();
    let shops = df!("shop" => shop, "region" => region)?;
    let totals = || -> PolarsResult<Vec<Option<u64>>> {
        let joined =
            (sales.clone().lazy()).inner_join(shops.clone().lazy(), col("shop"), col("shop"));
        let grouped = joined.group_by([col("region")]).agg([col("amount").sum()]);
        let table = grouped
            .sort(["region"], SortMultipleOptions::default())
            .collect()?;
        Ok(table.column("amount")?.u64()?.iter().collect())
    };
    Ok(wall(|| totals().unwrap()))
}
