//! A test's buffers, and their shapes, tolerances and contents in a case.

use super::Test;
use crate::data::{BufferSpec, Data};
use crate::expr::{Scope, Value, WARP_SIZE};
use crate::{Formula, Recipe, SpecError, Target};
use warpdiff_hal::{Buffer, Side};
use warpdiff_numerics::{Dtype, Tensor};

impl Test {
    /// Every buffer, in the spec's order.
    pub fn buffers(&self, target: &Target, recipe: &Recipe) -> Result<Vec<Buffer>, SpecError> {
        let scope = self.scope_on(target, recipe);
        let buffers = self.buffers.iter().map(|(name, spec)| {
            let tolerance =
                self.layers_on(target).rev().find_map(|layer| layer.tolerances.get(name));
            Ok(Buffer {
                name: name.clone(),
                role: spec.role,
                dtype: self.dtype_on(name, target),
                shape: spec.shape(&scope)?,
                tolerance: tolerance.unwrap_or(&spec.tolerance).eval(&scope)?,
                symbol: spec.symbol.clone(),
            })
        });
        buffers.collect::<Result<_, _>>().map_err(|fault| self.error(fault, &recipe.params))
    }

    /// A buffer's dtype, with the target's FP8 flavour.
    pub(super) fn dtype_on(&self, name: &str, target: &Target) -> Dtype {
        let flavour = self.layers_on(target).rev().find_map(|layer| layer.flavours.get(name));
        *flavour.unwrap_or(&self.buffers[name].dtype)
    }

    /// What each buffer holds at first, in the spec's own dtype (not the target's flavour), before
    /// `setup`. `None` for `out`, and for `scratch` without `data`.
    pub fn inputs(
        &self,
        target: &Target,
        recipe: &Recipe,
    ) -> Result<Vec<Option<Tensor>>, SpecError> {
        let scope = self.scope_on(target, recipe);
        let inputs = self.buffers.iter().map(|(name, spec)| {
            let filled = spec.role.is_input() || spec.data.is_some();
            filled.then(|| crate::data::generate(name, spec, recipe, &scope)).transpose()
        });
        inputs.collect::<Result<_, _>>().map_err(|fault| self.error(fault, &recipe.params))
    }

    /// For each of those that [`Test::inputs`] gives, its formula if it has one.
    pub fn formulas(
        &self,
        target: &Target,
        recipe: &Recipe,
    ) -> Result<Vec<Option<Option<Formula>>>, SpecError> {
        let scope = self.scope_on(target, recipe);
        let formulas = self.buffers.iter().map(|(name, spec)| {
            let filled = spec.role.is_input() || spec.data.is_some();
            filled.then(|| crate::data::formula(name, spec, recipe, &scope)).transpose()
        });
        formulas.collect::<Result<_, _>>().map_err(|fault| self.error(fault, &recipe.params))
    }

    /// One of them alone, unless it can't be made.
    pub fn input_on(&self, name: &str, target: &Target, recipe: &Recipe) -> Option<Tensor> {
        crate::data::generate(name, self.buffers.get(name)?, recipe, &self.scope_on(target, recipe))
            .ok()
    }

    /// A buffer's shape. Only that of a `scratch` buffer can differ on other targets.
    pub(crate) fn shape(&self, spec: &BufferSpec, case: &Recipe) -> Result<Vec<usize>, SpecError> {
        let scope = self.scope_on(&Target::cpu(Side::Cuda), case);
        spec.shape(&scope).map_err(|fault| self.error(fault, &case.params))
    }

    /// A buffer's first contents, before `setup`.
    pub(crate) fn input(&self, name: &str, case: &Recipe) -> Option<Tensor> {
        self.input_on(name, &Target::cpu(Side::Cuda), case)
    }

    /// Takes its buffers' files into itself, so that it gives its inputs on any machine.
    pub fn carry_files(&mut self) -> Result<(), SpecError> {
        for spec in self.buffers.values_mut() {
            if let Some(Data::File(path, span)) = &spec.data {
                let bytes = crate::data::read(path, *span).map_err(|f| self.source.error(f))?;
                spec.carried = Some(crate::Bytes(bytes));
            }
        }
        Ok(())
    }

    pub(crate) fn scope_on(&self, target: &Target, recipe: &Recipe) -> Scope<'_> {
        self.space.scope(&recipe.params, [(WARP_SIZE, Value::Int(target.warp_size.into()))])
    }
}
