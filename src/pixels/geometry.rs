//! Coordinates, typed by the space that they are measured in.

/// Pixels of the source frame. Pixel (0, 0) spans 0..1 on both axes.
pub enum InFrame {}
/// Cells of a model's output map, or of a thumbnail.
pub enum InMap {}

/// Whole pixels of a frame, such as the picture area.
pub type Rect = euclid::Rect<u32, InFrame>;
pub type Point = euclid::Point2D<f32, InFrame>;
pub type Bounds = euclid::Box2D<f32, InFrame>;
pub type Shift = euclid::Vector2D<f32, InFrame>;
/// Whole cells of a thumbnail.
pub type Cells = euclid::Box2D<usize, InMap>;

/// Intersection over union; 0 for boxes that do not meet.
pub fn iou(a: &Bounds, b: &Bounds) -> f32 {
    let shared = a.intersection(b).map_or(0.0, |shared| shared.area());
    if shared > 0.0 { shared / (a.area() + b.area() - shared) } else { 0.0 }
}

/// The order in which JSON, TOML and manifests give a rectangle.
pub fn xywh(rect: Rect) -> [u32; 4] {
    [rect.origin.x, rect.origin.y, rect.size.width, rect.size.height]
}
