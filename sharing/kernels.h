#pragma once

// Every kernel, in one list. A kernel's place in it is its name across the device interface.

#include <type_traits>
#include <utility>

#include "sharing/decoder_kernels.h"
#include "sharing/exact/bit_kernels.h"
#include "sharing/exact/proof_kernels.h"
#include "sharing/local_kernels.h"
#include "sharing/masked/comparison_steps.h"
#include "sharing/masked/conversion_steps.h"
#include "sharing/masked/function_steps.h"
#include "sharing/masked/input_steps.h"
#include "sharing/masked/inverse_steps.h"
#include "sharing/masked/lane.h"
#include "sharing/masked/privacy_steps.h"
#include "sharing/masked/product_steps.h"
#include "sharing/residue_kernels.h"
#include "sharing/row_kernels.h"

namespace tercet {

template <class... Kernels>
struct KernelList {
  template <class... More>
  constexpr KernelList<Kernels..., More...> operator+(KernelList<More...> /*more*/) const {
    return {};
  }

  /// −1 for a kernel that is not listed.
  template <class Kernel>
  static constexpr int place_of() {
    int place = 0;
    return ((std::is_same_v<Kernel, Kernels> || (++place, false)) || ...) ? place : -1;
  }
};

template <class Step, int... Passes>
constexpr auto list_passes(std::integer_sequence<int, Passes...> /*passes*/) {
  return KernelList<masked::StepPass<Step, masked::kHelperPass>, masked::StepPass<Step, Passes>...>{};
}

template <class... Steps>
constexpr auto list_steps() {
  return (list_passes<Steps>(std::make_integer_sequence<int, Steps::kRounds + 1>{}) + ...);
}

template <class Domain>
using ProofKernels =
    KernelList<exact::TallyClaims<Domain>, exact::SortTallies<Domain>, exact::AddRows<Domain>,
               exact::HideElements<Domain>, exact::WeighFactors<Domain>,
               exact::CrossColumns<Domain, exact::FirstFactors>, exact::CrossColumns<Domain, exact::Factors>,
               exact::FoldColumns<Domain, exact::FirstFactors>, exact::FoldColumns<Domain, exact::Factors>>;

using ExactKernels = decltype(
    KernelList<exact::Combine, exact::Scale, exact::Shift, exact::TakeElements, exact::RunSums,
               exact::DotTerms, exact::HideTerms, exact::PackWords, exact::UnpackWords, exact::IntoField>{} +
    KernelList<exact::IntoPlanes, exact::TakeBits, exact::ReadForms, exact::GateTerms, exact::WeighBits,
               exact::HideBitProducts, exact::BitFactors>{} +
    ProofKernels<exact::IntegerDomain>{} + ProofKernels<exact::BitDomain>{});

using AllKernels = decltype(
    KernelList<Sum, Product, RowDot, Gather, TakeRows, SelectRows>{} +
    KernelList<GroupRows, SubtractPerRow, ScaleRows, RowSum, PrefixSums, Differences, PairDifferences,
               Ranks>{} +
    KernelList<Rotate, StoreInPages, PagedScores, PagedMix>{} + ExactKernels{} +
    list_steps<masked::NarrowStep, masked::RefreshStep, masked::ExtendStep, masked::WidenStep,
               masked::LiftStep, masked::PairRefreshStep, masked::RescaleStep>() +
    list_steps<masked::SignStep, masked::WideSignStep, masked::PairStep<1>, masked::PairStep<2>,
               masked::WinnerStep<true>, masked::WinnerStep<false>, masked::RowSumStep>() +
    list_steps<masked::ReluStep, masked::CurveStep, masked::ExpStep>() +
    KernelList<masked::PartSums, masked::TreeTerms>{} + list_steps<masked::TreeStep, masked::InverseStep>() +
    list_steps<masked::FactorStep, masked::ScaleStep, masked::ProductStep>() +
    list_steps<masked::PresenceStep, masked::OneHotStep, masked::UnsignStep>() +
    KernelList<NoisedSum, EarlierSums, masked::TurnRows>{} +
    list_steps<masked::NoisedOpenStep, masked::MaskOneHotStep>() +
    KernelList<sharing::DrawElements, sharing::SumTerms>{});

}  // namespace tercet
