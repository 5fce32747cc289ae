import{j as a,k as b,l as c}from"./chunk-DOBPF4DT.js";import"./chunk-FWMM32CE.js";import"./chunk-W6WUKXN6.js";import"./chunk-7VQ3YV35.js";export{c as NoKey,b as SignedOut,a as Welcome};
