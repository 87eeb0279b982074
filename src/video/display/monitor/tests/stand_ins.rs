//! Elements with the names, properties, caps and refusals of `nvvidconv`, `nvdrmvideosink` and `kmssink`, over a
//! pretended card. The converter makes no pixels: a test looks at what went into it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{LazyLock, Once};

use gstreamer as gst;
use gstreamer::glib::{self, ParamSpec, ParamSpecBoolean, ParamSpecEnum, ParamSpecInt, ParamSpecString};
use gstreamer_video::prelude::*;
use gstreamer_video::subclass::prelude::*;
use gstreamer_video::{VideoInfo, gst_base};

use super::super::card::{Card, Cards, Connector, Drm};
use super::super::mode::Mode;

/// What the elements and the card have seen.
#[derive(Default)]
pub struct Bench {
    pub card: Option<Card>,
    pub has_changed: bool,
    pub refuses_rates: bool,
    pub refuses_sinks: bool,
    pub properties: HashMap<&'static str, glib::Value>,
    /// The connector of the sink that is running.
    pub connector: Option<Connector>,
    pub mode: Option<Mode>,
    pub starts: usize,
    pub converted: Option<(gst::Caps, gst::Buffer)>,
    pub shown: Option<(gst::Caps, gst::Buffer)>,
    pub waited_for_clock: bool,
    /// The format of the converter's input surface, which it allocates once.
    surface: Option<VideoInfo>,
}

thread_local! {
    /// The display has no thread of its own, so each test has a bench to itself.
    pub static BENCH: RefCell<Bench> = RefCell::default();
}

pub struct FakeDrm;

impl Drm for FakeDrm {
    fn cards(&self) -> Cards {
        BENCH.with_borrow(|bench| bench.card.iter().cloned().map(Ok).collect())
    }

    fn changed_cards(&self, _: bool) -> Option<Cards> {
        BENCH.with_borrow_mut(|bench| std::mem::take(&mut bench.has_changed)).then(|| self.cards())
    }

    fn set_mode(&self, _: &Path, connector: u32, mode: Mode) -> io::Result<()> {
        BENCH.with_borrow_mut(|bench| {
            assert_eq!(bench.connector.as_ref().map(|connector| connector.id), Some(connector));
            assert_eq!(bench.mode.map(|set| (set.width, set.height)), Some((mode.width, mode.height)));
            if bench.refuses_rates {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            bench.mode = Some(mode);
            Ok(())
        })
    }
}

impl Bench {
    pub fn property<T: for<'a> glib::value::FromValue<'a>>(&self, name: &str) -> Option<T> {
        self.properties.get(name)?.get().ok()
    }

    /// Only one sink at a time can be the card's master.
    fn start(&mut self, is_chosen: impl Fn(&Self, &Card, &Connector) -> bool) -> Result<(), gst::ErrorMessage> {
        let card = self.card.as_ref().filter(|_| self.connector.is_none() && !self.refuses_sinks);
        let found = card.and_then(|card| card.connectors.iter().find(|connector| is_chosen(self, card, connector)));
        self.connector = Some(found.cloned().ok_or(gst::error_msg!(gst::ResourceError::Busy, ("no such connector")))?);
        self.starts += 1;
        Ok(())
    }

    /// The first mode of the frame's size, whatever its rate.
    fn set_first_mode(&mut self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = VideoInfo::from_caps(caps)?;
        let mut modes = self.connector.iter().flat_map(|connector| &connector.modes);
        self.mode =
            modes.find(|mode| (info.width(), info.height()) == (mode.width.into(), mode.height.into())).copied();
        self.mode.map(drop).ok_or_else(|| gst::loggable_error!(gst::CAT_RUST, "no mode of that size"))
    }
}

pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        gst::init().unwrap();
        for (name, kind) in
            [("nvvidconv", Converter::type_()), ("nvdrmvideosink", NvidiaSink::type_()), ("kmssink", KmsSink::type_())]
        {
            gst::Element::register(None, name, gst::Rank::NONE, kind).unwrap();
        }
    });
}

fn pad(direction: gst::PadDirection, caps: &str) -> gst::PadTemplate {
    let name = if direction == gst::PadDirection::Src { "src" } else { "sink" };
    gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps.parse().unwrap()).unwrap()
}

fn in_either_memory(fields: &str) -> String {
    format!("video/x-raw(memory:NVMM),{fields}; video/x-raw,{fields}")
}

macro_rules! element {
    ($name:ident, $object:ident: $parent:ty, $pads:expr, $properties:expr) => {
        #[derive(Default)]
        pub struct $name;

        glib::wrapper! {
            pub struct $object(ObjectSubclass<$name>) @extends $parent, gst::Element, gst::Object;
        }

        #[glib::object_subclass]
        impl ObjectSubclass for $name {
            const NAME: &'static str = concat!("StandIn", stringify!($name));
            type Type = $object;
            type ParentType = $parent;
        }

        impl ObjectImpl for $name {
            fn properties() -> &'static [ParamSpec] {
                static PROPERTIES: LazyLock<Vec<ParamSpec>> = LazyLock::new(|| $properties.into());
                &PROPERTIES
            }

            fn set_property(&self, _: usize, value: &glib::Value, property: &ParamSpec) {
                BENCH.with_borrow_mut(|bench| bench.properties.insert(property.name(), value.clone()));
            }

            fn property(&self, _: usize, property: &ParamSpec) -> glib::Value {
                let set = BENCH.with_borrow(|bench| bench.properties.get(property.name()).cloned());
                set.unwrap_or_else(|| property.default_value().clone())
            }
        }

        impl GstObjectImpl for $name {}

        impl ElementImpl for $name {
            fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                static METADATA: LazyLock<gst::subclass::ElementMetadata> =
                    LazyLock::new(|| gst::subclass::ElementMetadata::new("Stand-in", "Video", "For tests", "endocart"));
                Some(&METADATA)
            }

            fn pad_templates() -> &'static [gst::PadTemplate] {
                static PADS: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| $pads.into());
                &PADS
            }
        }
    };
}

macro_rules! sink {
    ($name:ident, $is_chosen:expr) => {
        impl BaseSinkImpl for $name {
            fn start(&self) -> Result<(), gst::ErrorMessage> {
                BENCH.with_borrow_mut(|bench| bench.start($is_chosen))
            }

            fn stop(&self) -> Result<(), gst::ErrorMessage> {
                BENCH.with_borrow_mut(|bench| (bench.connector, bench.mode) = (None, None));
                Ok(())
            }

            fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
                BENCH.with_borrow_mut(|bench| bench.set_first_mode(caps))
            }

            fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
                let shown = self.obj().sink_pad().current_caps().map(|caps| (caps, buffer.clone()));
                BENCH.with_borrow_mut(|bench| (bench.shown, bench.waited_for_clock) = (shown, self.obj().is_sync()));
                Ok(gst::FlowSuccess::Ok)
            }
        }
    };
}

element!(
    NvidiaSink, NvidiaSinkObject: gst_base::BaseSink,
    [pad(gst::PadDirection::Sink, &in_either_memory("width=[1,2147483647],height=[1,2147483647]"))],
    [
        ParamSpecInt::builder("conn-id").minimum(0).build(),
        ParamSpecInt::builder("plane-id").minimum(0).build(),
        ParamSpecBoolean::builder("set-mode").build(),
        ParamSpecInt::builder("offset-x").minimum(0).build(),
        ParamSpecInt::builder("offset-y").minimum(0).build(),
        ParamSpecInt::builder("color-range").minimum(0).maximum(2).default_value(2).build(),
    ]
);
sink!(NvidiaSink, |bench, _, connector| {
    bench.property("set-mode") == Some(true) && bench.property("conn-id") == Some(connector.index as i32)
});

element!(
    KmsSink, KmsSinkObject: gst_base::BaseSink,
    [pad(gst::PadDirection::Sink, "video/x-raw,format=BGRx")],
    [
        ParamSpecString::builder("driver-name").build(),
        ParamSpecInt::builder("connector-id").build(),
        ParamSpecBoolean::builder("force-modesetting").build(),
    ]
);
sink!(KmsSink, |bench, card, connector| {
    bench.property("force-modesetting") == Some(true)
        && bench.property("driver-name") == Some(card.driver.clone())
        && bench.property("connector-id") == Some(connector.id as i32)
});

#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "StandInInterpolation")]
pub enum Interpolation {
    #[default]
    Nearest,
    Bilinear,
    #[enum_value(name = "5-Tap")]
    FiveTap,
    #[enum_value(name = "10-Tap")]
    TenTap,
    Smart,
    Nicest,
}

element!(
    Converter, ConverterObject: gst_base::BaseTransform,
    [gst::PadDirection::Sink, gst::PadDirection::Src].map(|direction| {
        pad(direction, &in_either_memory("format={I420,UYVY,YUY2,YVYU,NV12,NV16,NV24,GRAY8,BGRx,RGBA,Y42B,Y444}"))
    }),
    [ParamSpecEnum::builder::<Interpolation>("interpolation-method").build()]
);

impl BaseTransformImpl for Converter {
    const MODE: gst_base::subclass::BaseTransformMode = gst_base::subclass::BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = true;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn transform_caps(&self, _: gst::PadDirection, caps: &gst::Caps, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        let mut other = gst::Caps::new_empty();
        for mut kept in caps.iter().map(ToOwned::to_owned) {
            kept.remove_fields(["format", "colorimetry", "chroma-site", "width", "height", "pixel-aspect-ratio"]);
            other.make_mut().append_structure_full(kept.clone(), Some(gst::CapsFeatures::new(["memory:NVMM"])));
            other.make_mut().append_structure(kept);
        }
        Some(filter.map_or(other.clone(), |filter| filter.intersect_with_mode(&other, gst::CapsIntersectMode::First)))
    }

    fn unit_size(&self, caps: &gst::Caps) -> Option<usize> {
        VideoInfo::from_caps(caps).ok().map(|info| info.size())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        BENCH.with_borrow_mut(|bench| bench.surface = None);
        Ok(())
    }

    fn transform(&self, input: &gst::Buffer, _: &mut gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let caps = self.obj().sink_pad().current_caps().ok_or(gst::FlowError::NotNegotiated)?;
        let info = VideoInfo::from_caps(&caps).map_err(|_| gst::FlowError::NotNegotiated)?;
        BENCH.with_borrow_mut(|bench| {
            bench.converted = Some((caps, input.clone()));
            let fits = *bench.surface.get_or_insert_with(|| info.clone()) == info;
            fits.then_some(gst::FlowSuccess::Ok).ok_or(gst::FlowError::Error)
        })
    }
}
