//! Finds places for the status and the attention inset that cover neither the picture nor the processor's text.

use super::style::unit;
use crate::pixels::format::Layout;
use crate::pixels::geometry::Rect;
use crate::scene::free_space::FreeSpace;

/// The panel's size in units, and the scales at which it is tried.
pub(super) const PANEL: [f32; 2] = [440.0, 280.0];
const PANEL_SCALES: [f32; 4] = [1.0, 0.85, 0.7, 0.55];
const BAND: [f32; 2] = [1200.0, 50.0];

/// The height of the inset's caption, in units.
pub(super) const CAPTION: f32 = 38.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusPlace {
    /// Several lines, beside the picture.
    Panel(Rect),
    /// One line, above or below it.
    Band(Rect),
    /// One line along the foot of the picture, where the screen has no room.
    Within(Rect),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub layout: Layout,
    pub picture: Option<Rect>,
    pub status: StatusPlace,
    pub inset: Option<Rect>,
}

impl Placement {
    pub fn find(layout: Layout, picture: Option<Rect>, free_space: &FreeSpace) -> Self {
        // A map of another frame size could place the status off the screen.
        let unknown = FreeSpace::default();
        let free_space = if free_space.frame() == layout.rect() { free_space } else { &unknown };
        let unit = unit(layout);
        let margin = (10.0 * unit) as i32;
        let padded = |rect: Rect| {
            let grown = rect.to_i32().inflate(margin, margin).to_box2d();
            euclid::Box2D::new(grown.min.max(euclid::point2(0, 0)), grown.max).to_u32().to_rect()
        };
        // Low down and next to the picture: processors write the patient's details from the top.
        let cost = |place: Rect| {
            let gap = picture.map_or(place.min_x(), |picture| {
                picture.min_x().saturating_sub(place.max_x()).max(place.min_x().saturating_sub(picture.max_x()))
            });
            gap + layout.height - place.max_y()
        };
        let mut avoid: Vec<Rect> = picture.map(padded).into_iter().collect();
        let find = |[width, height]: [f32; 2], scale: f32, avoid: &[Rect]| {
            free_space.find((euclid::size2(width, height) * unit * scale).to_u32(), avoid, cost)
        };
        let panel = PANEL_SCALES.into_iter().find_map(|scale| find(PANEL, scale, &avoid));
        let band = || find(BAND, 1.0, &avoid).map(StatusPlace::Band);
        let status =
            panel.map(StatusPlace::Panel).or_else(band).unwrap_or(StatusPlace::Within(within(layout, picture)));
        avoid.push(status.rect());
        let inset = picture.and_then(|picture| {
            let shape = picture.height() as f32 / picture.width() as f32;
            PANEL_SCALES
                .map(|scale| scale * PANEL[0])
                .into_iter()
                .find_map(|width| find([width, width * shape + CAPTION], 1.0, &avoid))
        });
        Self { layout, picture, status, inset }
    }

    /// One line along the foot of the frame, for when nothing is known of what is on it.
    pub fn along_the_foot(layout: Layout) -> Self {
        let height = ((BAND[1] * unit(layout)) as u32).min(layout.height);
        let band = euclid::rect(0, (layout.height - height) & !1, layout.width, height);
        Self { layout, picture: None, status: StatusPlace::Band(band), inset: None }
    }

    /// Whether everything can stay where it is. Moving for every little gain would be restless.
    pub fn holds(&self, layout: Layout, picture: Option<Rect>, free_space: &FreeSpace) -> bool {
        let is_outside = !matches!(self.status, StatusPlace::Within(_));
        (self.layout, self.picture) == (layout, picture)
            && self.inset.into_iter().chain(is_outside.then(|| self.status.rect())).all(|rect| free_space.is_free(rect))
    }

    /// Whether more free space would give a better placement.
    pub fn is_cramped(&self) -> bool {
        self.inset.is_none() || !matches!(self.status, StatusPlace::Panel(_))
    }

    /// The picture area or, with none, the middle of the screen, which is the least likely to hold text.
    pub fn banner_area(&self) -> Rect {
        within(self.layout, self.picture)
    }
}

impl StatusPlace {
    pub fn rect(self) -> Rect {
        let (Self::Panel(rect) | Self::Band(rect) | Self::Within(rect)) = self;
        rect
    }
}

fn within(Layout { width, height, .. }: Layout, picture: Option<Rect>) -> Rect {
    picture.unwrap_or(euclid::rect(width / 3, height / 4, width * 5 / 8, height / 2))
}
