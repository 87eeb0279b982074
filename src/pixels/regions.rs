//! Connected regions of a grid.

use super::geometry::InMap;

/// Cells joined by their sides.
#[derive(Debug)]
pub struct Region {
    /// Indices into the grid, which is stored row by row.
    pub cells: Vec<usize>,
    /// The tight box; its maximum is exclusive.
    pub bounds: euclid::Box2D<usize, InMap>,
}

/// The regions of cells for which `inside` holds, largest first.
pub fn regions(width: usize, height: usize, inside: impl Fn(usize) -> bool) -> Vec<Region> {
    let mut open: Vec<bool> = (0..width * height).map(inside).collect();
    let mut found = Vec::new();
    for seed in 0..open.len() {
        if !std::mem::take(&mut open[seed]) {
            continue;
        }
        let mut cells = vec![seed];
        let mut bounds = euclid::Box2D::new(euclid::point2(width, height), euclid::point2(0, 0));
        let mut next = 0;
        while let Some(&cell) = cells.get(next) {
            next += 1;
            let (x, y) = (cell % width, cell / width);
            bounds.min = bounds.min.min(euclid::point2(x, y));
            bounds.max = bounds.max.max(euclid::point2(x + 1, y + 1));
            let sides = [
                (x > 0).then(|| cell - 1),
                (x + 1 < width).then_some(cell + 1),
                (y > 0).then(|| cell - width),
                (y + 1 < height).then_some(cell + width),
            ];
            cells.extend(sides.into_iter().flatten().filter(|&side| std::mem::take(&mut open[side])));
        }
        found.push(Region { cells, bounds });
    }
    found.sort_by_key(|region| std::cmp::Reverse(region.cells.len()));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_share_out_the_cells_and_never_touch() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..100 {
            let (width, height) = (rng.usize(1..12), rng.usize(1..12));
            let grid: Vec<bool> = (0..width * height).map(|_| rng.bool()).collect();
            let mut owner = vec![None; grid.len()];
            for (number, region) in regions(width, height, |cell| grid[cell]).iter().enumerate() {
                for &cell in &region.cells {
                    assert_eq!(owner[cell].replace(number), None);
                    assert!(region.bounds.contains(euclid::point2(cell % width, cell / width)));
                }
            }
            for cell in 0..grid.len() {
                assert_eq!(owner[cell].is_some(), grid[cell]);
                let right = (cell % width + 1 < width).then_some(cell + 1);
                for side in right.into_iter().chain([cell + width]).filter(|&side| grid.get(side) == Some(&true)) {
                    assert!(!grid[cell] || owner[cell] == owner[side]);
                }
            }
        }
    }
}
