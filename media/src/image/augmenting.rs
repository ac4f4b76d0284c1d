//! Draws the changes to one image: RandAugment, colour jitter and grey, with the distributions of timm and torchvision.

use wds_core::{Generator, Result};

use crate::dice::{Choice, Dice, normal_pair, uniform};
use crate::spec::{Settings, list};

/// One operation, with its parameter settled.
#[derive(Clone, Copy)]
pub(super) enum Change {
    AutoContrast,
    Equalize,
    Invert,
    /// Keeps so many bits.
    Posterize(u32),
    /// Inverts from this level on.
    Solarize(u32),
    /// Adds this to the darker half of the levels.
    SolarizeAdd(u32),
    /// With these four, a factor of 1 changes nothing.
    Saturation(f32),
    Contrast(f32),
    Brightness(f32),
    Sharpness(f32),
    /// As a share of the colour circle.
    Hue(f32),
    Move(Motion),
}

#[derive(Clone, Copy)]
pub(super) enum Motion {
    /// In degrees, against the clock.
    Rotate(f64),
    /// Along an axis, of which 0 is the horizontal one.
    Shear(usize, f64),
    /// By a share of the side.
    Translate(usize, f64),
}

/// An operation of RandAugment, from its strength to the change.
type Operation = fn(Strength) -> Change;

#[derive(Clone, Copy)]
struct Strength {
    /// The magnitude over 10.
    level: f64,
    /// The same with a random sign.
    signed: f64,
    /// Whether a greater magnitude always changes more, which is timm's `inc1`.
    is_increasing: bool,
}

/// By timm's names. A seed's results depend on their order.
const OPERATIONS: [(&str, Operation); 15] = [
    ("AutoContrast", |_| Change::AutoContrast),
    ("Equalize", |_| Change::Equalize),
    ("Invert", |_| Change::Invert),
    ("Rotate", |it| Change::Move(Motion::Rotate(30.0 * it.signed))),
    ("Posterize", |it| Change::Posterize(it.count_to(4))),
    ("Solarize", |it| Change::Solarize(it.count_to(256))),
    ("SolarizeAdd", |it| Change::SolarizeAdd(((110.0 * it.level) as u32).min(128))),
    ("Color", |it| Change::Saturation(it.factor())),
    ("Contrast", |it| Change::Contrast(it.factor())),
    ("Brightness", |it| Change::Brightness(it.factor())),
    ("Sharpness", |it| Change::Sharpness(it.factor())),
    ("ShearX", |it| Change::Move(Motion::Shear(0, 0.3 * it.signed))),
    ("ShearY", |it| Change::Move(Motion::Shear(1, 0.3 * it.signed))),
    ("TranslateXRel", |it| Change::Move(Motion::Translate(0, 0.45 * it.signed))),
    ("TranslateYRel", |it| Change::Move(Motion::Translate(1, 0.45 * it.signed))),
];

pub(super) struct Augmenting {
    rand_augment: Option<RandAugment>,
    jitter: Jitter,
    jitter_probability: f64,
    grey_probability: f64,
    /// The colour that shows where the image has moved away.
    pub background: [u8; 3],
}

struct RandAugment {
    operations: Vec<Operation>,
    /// So many are drawn, and each of them is applied with the probability.
    count: u64,
    probability: f64,
    magnitude: f64,
    deviation: f64,
    greatest: f64,
    is_increasing: bool,
}

impl Strength {
    fn count_to(self, most: u32) -> u32 {
        let count = (self.level * f64::from(most)) as u32;
        if self.is_increasing { most.saturating_sub(count) } else { count }
    }

    fn factor(self) -> f32 {
        (if self.is_increasing {
            (1.0 + 0.9 * self.signed).max(0.1)
        } else {
            1.8 * self.level + 0.1
        }) as f32
    }
}

impl Augmenting {
    /// Nothing if the settings ask for no change.
    pub fn new(settings: &mut Settings, background: [u8; 3]) -> Result<Option<Self>> {
        let expected = "a policy as timm spells it, with m, mstd, mmax, n, p and inc, as in rand-m9-mstd0.5-inc1";
        let mut rand_augment = settings.take("augment", expected, RandAugment::parse)?;
        if let Some(policy) = &mut rand_augment {
            let names = OPERATIONS.map(|(name, _)| name).join(";");
            let named =
                |name: &str| OPERATIONS.iter().find(|it| it.0 == name.trim()).map(|it| it.1);
            let chosen = |text: &str| text.split(';').map(named).collect();
            if let Some(operations) = settings.take("ops", &format!("some of {names}"), chosen)? {
                policy.operations = operations;
            }
        }
        settings.refuse(&["ops"], "augment")?;
        let jitter = jitter(settings)?;
        let jitter_probability =
            if jitter.is_empty() { None } else { settings.probability("jitter_p")? };
        settings.refuse(&["jitter_p"], "jitter")?;
        let grey_probability = settings.probability("grey")?;
        let is_asked_for =
            rand_augment.is_some() || !jitter.is_empty() || grey_probability.is_some();
        Ok(is_asked_for.then(|| Self {
            rand_augment,
            jitter,
            jitter_probability: jitter_probability.unwrap_or(1.0),
            grey_probability: grey_probability.unwrap_or(0.0),
            background,
        }))
    }

    pub fn moves_pixels(&self) -> bool {
        let strength = Strength { level: 1.0, signed: 1.0, is_increasing: false };
        let mut operations = self.rand_augment.iter().flat_map(|policy| &policy.operations);
        operations.any(|operation| matches!(operation(strength), Change::Move(_)))
    }

    /// In the order in which they are applied.
    pub fn draw(&self, dice: Dice) -> Vec<Change> {
        let random = &mut dice.of(Choice::RandAugment);
        let mut changes =
            self.rand_augment.as_ref().map_or(Vec::new(), |policy| policy.draw(random));
        let random = &mut dice.of(Choice::Jitter);
        if random.fraction() < self.jitter_probability {
            let mut parts = self.jitter.clone();
            while !parts.is_empty() {
                let (change, range) = parts.swap_remove(random.below(parts.len() as u64) as usize);
                changes.push(change(uniform(range, random) as f32));
            }
        }
        if dice.of(Choice::Grey).fraction() < self.grey_probability {
            changes.push(Change::Saturation(0.0));
        }
        changes
    }
}

impl RandAugment {
    fn parse(text: &str) -> Option<Self> {
        let mut policy = Self {
            operations: OPERATIONS.map(|(_, operation)| operation).into(),
            count: 2,
            probability: 0.5,
            magnitude: 10.0,
            deviation: 0.0,
            greatest: 10.0,
            is_increasing: false,
        };
        let mut parts = text.split('-');
        parts.next().filter(|first| *first == "rand")?;
        for part in parts {
            let (name, number) = part.split_at(part.find(|letter: char| letter.is_ascii_digit())?);
            match (name, number.parse::<f64>().ok()?) {
                ("m", magnitude @ ..=100.0) => policy.magnitude = magnitude,
                ("mstd", deviation) => policy.deviation = deviation,
                ("mmax", greatest @ 1.0..=100.0) => policy.greatest = greatest,
                ("n", _) => policy.count = number.parse().ok().filter(|count| *count <= 100)?,
                ("p", probability @ ..=1.0) => policy.probability = probability,
                ("inc", switch) => policy.is_increasing = switch != 0.0,
                _ => return None,
            }
        }
        Some(policy)
    }

    fn draw(&self, random: &mut Generator) -> Vec<Change> {
        let draw = |_| {
            let operation = self.operations[random.below(self.operations.len() as u64) as usize];
            let magnitude = match self.deviation {
                ..=100.0 => self.magnitude + self.deviation * f64::from(normal_pair(random)[0]),
                _ => uniform([0.0, self.magnitude], random),
            };
            let level = magnitude.clamp(0.0, self.greatest) / 10.0;
            let signed = if random.below(2) == 0 { level } else { -level };
            let change = operation(Strength { level, signed, is_increasing: self.is_increasing });
            (random.fraction() < self.probability).then_some(change)
        };
        (0..self.count).filter_map(draw).collect()
    }
}

/// A part of the jitter, from its parameter to the change.
type Part = fn(f32) -> Change;
/// Each part with the range of its parameter.
type Jitter = Vec<(Part, [f64; 2])>;

fn jitter(settings: &mut Settings) -> Result<Jitter> {
    const LARGEST_FACTOR: f64 = 100.0;
    let expected = "one amount such as 0.4, or those of brightness, contrast, saturation and hue, as in 0.4;0.4;0.4;0.1";
    let amounts = settings.take("jitter", expected, |text| {
        let amounts = match list::<f64>(text, ';')?[..] {
            [all] => [all, all, all, 0.0],
            [brightness, contrast, saturation] => [brightness, contrast, saturation, 0.0],
            ref others => others.try_into().ok()?,
        };
        (amounts.iter().all(|it| (0.0..LARGEST_FACTOR).contains(it)) && amounts[3] <= 0.5)
            .then_some(amounts)
    })?;
    let parts: [(_, Part, f64, _); 4] = [
        ("brightness", Change::Brightness, 1.0, 0.0..=LARGEST_FACTOR),
        ("contrast", Change::Contrast, 1.0, 0.0..=LARGEST_FACTOR),
        ("saturation", Change::Saturation, 1.0, 0.0..=LARGEST_FACTOR),
        ("hue", Change::Hue, 0.0, -0.5..=0.5),
    ];
    let mut jitter = Jitter::new();
    for ((name, change, neutral, allowed), amount) in
        parts.into_iter().zip(amounts.unwrap_or_default())
    {
        let expected =
            format!("the least and the most, from {} to {}", allowed.start(), allowed.end());
        let given = settings.take(name, &expected, |text| {
            let range: [f64; 2] = list(text, ';')?.try_into().ok()?;
            (range[0] <= range[1] && range.iter().all(|end| allowed.contains(end))).then_some(range)
        })?;
        let around = [(neutral - amount).max(*allowed.start()), neutral + amount];
        jitter.extend(given.or((amount > 0.0).then_some(around)).map(|range| (change, range)));
    }
    Ok(jitter)
}
