;;; org-agent-sweep-step.el --- What a key in a sweep does, and taking it back -*- lexical-binding: t -*-

;;; Commentary:

;; This file turns the user's choice for some entries into one plan.
;;
;; A key never waits for the kernel.  The next entry is shown at once, and the
;; plan is made and applied behind the user, after those of the earlier keys.
;; An entry that cannot be dealt with is left out of the plan, and comes back.

;;; Code:

(require 'cl-lib)
(require 'org-agent-core)
(require 'org-agent-refile)
(require 'org-agent-sweep-filing)
(require 'org-agent-sweep-item)
(require 'org-agent-sweep-list)
(require 'org-agent-undo)

(defconst org-agent-sweep-step--changed "it has changed or moved since the list was read"
  "Why an entry that cannot be found again is left out.")

;;;; The edits

(defun org-agent-sweep-step--ask (choice items update then failed)
  "Call THEN with a function from one of ITEMS to its edits under CHOICE.
For an item that has none, that function returns a sentence.  UPDATE is from
`org-agent-sweep-item-locate'.  If no skill answers, call FAILED with why."
  (cl-flet ((now (item) (funcall update item (org-agent-sweep-item-target item)))
            (name (item target)
              (cons (and (org-agent-sweep-item-twins item) (plist-get target :line))
                    (org-agent-sweep-item-key target))))
    (cond
     ((plist-get choice :action)
      (org-agent-refile-ask
       "sweep-key" nil :changes
       (lambda (answer)
         (let ((changes (make-hash-table :test #'equal)))
           (dolist (change (plist-get answer :changes))
             (let ((target (plist-get change :entry)))
               (dolist (line (list nil (plist-get target :line)))
                 (puthash (cons line (org-agent-sweep-item-key target)) change changes))))
           (funcall then (lambda (item)
                           (if-let* ((change (gethash (name item (now item)) changes)))
                               (or (plist-get change :why_not) (plist-get change :edits))
                             org-agent-sweep-step--changed)))))
       failed
       (list :action (plist-get choice :action) :day (plist-get choice :day)
             :entries (vconcat (delq nil (mapcar #'now items))))))
     ((plist-get choice :fix)
      (funcall then (lambda (item)
                      (if-let* ((fix (nth (1- (plist-get choice :fix))
                                          (org-agent-sweep-item-fixes item))))
                          (org-agent-sweep-step--updated item (plist-get fix :edits) update)
                        "it has no such fix"))))
     (t (funcall then (lambda (_) (plist-get choice :edits)))))))

(defun org-agent-sweep-step--updated (item edits update)
  "Return EDITS for ITEM with their targets brought up to date by UPDATE.
Return a sentence if one cannot be."
  (catch 'lost
    (mapcar (lambda (edit)
              (cl-loop for (field value) on edit by #'cddr
                       collect field
                       collect (if (and (memq field '(:target :to :into)) value)
                                   (or (funcall update item value)
                                       (throw 'lost org-agent-sweep-step--changed))
                                 value)))
            edits)))

(defun org-agent-sweep-step--group (item edits update)
  "Return the user's own edits to ITEM and then EDITS, or a sentence for why not.
An edit with no :target is made to the entry of ITEM, which UPDATE finds."
  (let ((target (funcall update item (org-agent-sweep-item-target item))))
    (cond ((stringp edits) edits)
          ((not target) org-agent-sweep-step--changed)
          (t (mapcar (lambda (edit)
                       (if (plist-member edit :target) edit (append edit (list :target target))))
                     (append (org-agent-sweep-item-changes item) edits))))))

(defun org-agent-sweep-step--complete (sweep choice groups update then)
  "Call THEN with GROUPS, which CHOICE has made in SWEEP.
One entry that waits for a place also gets what the skills add as it is
filed.  UPDATE finds that entry."
  (pcase groups
    ((and `((,item . ,(and edits (pred consp)))) (guard (org-agent-sweep-list-filing sweep)))
     (org-agent-sweep-filing-complete
      item (funcall update item (org-agent-sweep-item-target item)) edits (plist-get choice :place)
      (lambda (edits) (funcall then (list (cons item edits))))))
    (_ (funcall then groups))))

;;;; Applying them

(defun org-agent-sweep-step--perform (sweep choice groups then failed)
  "Apply GROUPS, which CHOICE has made in SWEEP, as one plan.
Each is (ITEM . EDITS).  Call THEN with the id of the plan and, for each
group, nil or why it was left out.  If the plan fails, call FAILED with why."
  (pcase groups
    ('() (funcall then nil nil))
    ((and `((,item . ,edits))
          (guard (plist-get choice :place))
          (let suggestion (or (plist-get choice :suggestion) (org-agent-sweep-item-details item)))
          (guard (plist-get suggestion :memo)))
     (org-agent-refile-perform edits (list suggestion) (plist-get choice :place)
                               (lambda (id) (funcall then id nil)) failed))
    (_ (org-agent-request
        'perform-each (list :why (format "You swept %s: %s" (org-agent-sweep-list-title sweep)
                                         (plist-get choice :label))
                            :groups (vconcat (mapcar #'cdr groups)))
        (lambda (result)
          (when-let* ((unsaved (plist-get result :unsaved)))
            (message "Done.  Not saved yet: %s" (org-agent-ui-some unsaved)))
          (if (member (plist-get result :status) '(nil "applied"))
              (funcall then (plist-get result :id) (plist-get result :left))
            (funcall failed (string-join (plist-get result :reasons) "; "))))
        failed 1800))))

(defun org-agent-sweep-step--bring-back (sweep step left)
  "Take items out of STEP in SWEEP, and have them come next.
LEFT has an (ITEM . WHY) for each."
  (when left
    (let ((out (make-hash-table :test #'eq))
          (ahead (org-agent-sweep-list-ahead sweep))
          (note (if (cdr left)
                    (format "Not done for %d of %d, which come next"
                            (length left) (length (org-agent-sweep-list-step-items step)))
                  (format "Not done for “%s”: %s" (org-agent-sweep-item-title (caar left)) (cdar left)))))
      (pcase-dolist (`(,item . ,why) left)
        (puthash item t out)
        (setf (org-agent-sweep-item-failure item) why
              (org-agent-sweep-item-details item) nil))
      (org-agent-link-report note)
      (when (or ahead (cdr left)) (push note (org-agent-sweep-list-notes sweep)))
      (setf (org-agent-sweep-list-ahead sweep)
            (append (seq-take ahead 1) (mapcar #'car left) (cdr ahead)))
      (unless (cl-callf2 seq-remove (lambda (item) (gethash item out))
                (org-agent-sweep-list-step-items step))
        (cl-callf2 remq step (org-agent-sweep-list-behind sweep)))
      (org-agent-sweep-list-prefetch sweep))))

(defun org-agent-sweep-step--apply (sweep step groups over failed)
  "Apply GROUPS for STEP in SWEEP, and call OVER, or FAILED with a sentence.
Each group is an item with its edits, or with why it has none."
  (let ((made (seq-filter (lambda (group) (consp (cdr group))) groups))
        (choice (org-agent-sweep-list-step-choice step)))
    (org-agent-sweep-step--perform
     sweep choice made
     (lambda (id reasons)
       (setf (org-agent-sweep-list-step-plan step) id)
       (dolist (group made)
         (if-let* ((why (pop reasons)))
             (setcdr group why)
           (org-agent-sweep-item-set-edited (car group) t)))
       (org-agent-sweep-step--bring-back
        sweep step (seq-filter (lambda (group) (stringp (cdr group))) groups))
       (funcall over)
       ;; The next but one is ranked again, so that this choice counts.
       (when-let* (((plist-get choice :place))
                   ((not org-agent-sweep-list-jobs))
                   (item (cadr (org-agent-sweep-list-ahead sweep)))
                   ((not (org-agent-sweep-item-asking item))))
         (org-agent-sweep-list-describe sweep item)))
     failed)))

(defun org-agent-sweep-step--job (sweep step over)
  "Make the plan of STEP in SWEEP, apply it, and call OVER."
  (let* ((items (org-agent-sweep-list-step-items step))
         (failed (lambda (why)
                   (unwind-protect
                       (org-agent-sweep-step--bring-back
                        sweep step (mapcar (lambda (item) (cons item why)) items))
                     (funcall over)))))
    (org-agent-sweep-item-locate
     items
     (lambda (update)
       (org-agent-sweep-step--ask
        (org-agent-sweep-list-step-choice step) items update
        (lambda (edits-for)
          (org-agent-sweep-step--complete
           sweep (org-agent-sweep-list-step-choice step)
           (mapcar (lambda (item)
                     (cons item (org-agent-sweep-step--group item (funcall edits-for item) update)))
                   items)
           update (lambda (groups) (org-agent-sweep-step--apply sweep step groups over failed))))
        failed))
     failed)))

;;;; Going on and going back

(defun org-agent-sweep-step-take (sweep items choice)
  "Go past ITEMS of SWEEP, and then apply CHOICE to them, as one plan.
CHOICE is a plist of a :label for the user, and one of these:

  :action  what the skills are asked the edits for, perhaps with a :day
  :fix     the number of each item's own fix, from 1
  :edits   the same edits for each; with :place, where they file it
  :skip    nothing but the changes that the user has made to the item"
  (let ((taken (make-hash-table :test #'eq))
        (step (org-agent-sweep-list-step-create :items items :choice choice)))
    (unless (memq (car items) (org-agent-sweep-list-ahead sweep))
      (user-error "That entry is no longer where it was"))
    (dolist (item items)
      (puthash item t taken)
      (setf (org-agent-sweep-item-failure item) nil))
    (setf (org-agent-sweep-list-notes sweep) nil
          (org-agent-sweep-list-ahead sweep)
          (cl-delete-if (lambda (item) (gethash item taken))
                        (copy-sequence (org-agent-sweep-list-ahead sweep)) :count (length items)))
    (push step (org-agent-sweep-list-behind sweep))
    (when (and (plist-get choice :skip) (seq-some #'org-agent-sweep-item-changes items))
      (setf (org-agent-sweep-list-step-choice step) '(:label "your changes" :edits nil)))
    (unless (plist-get (org-agent-sweep-list-step-choice step) :skip)
      (setf (org-agent-sweep-list-step-pending step) t)
      (org-agent-sweep-list-queue
       (lambda (over)
         (org-agent-sweep-step--job sweep step (lambda ()
                                                 (setf (org-agent-sweep-list-step-pending step) nil)
                                                 (funcall over))))))
    (org-agent-sweep-list-prefetch sweep)
    (org-agent-sweep-list-changed)))

(defun org-agent-sweep-step-record (sweep items id)
  "Go past ITEMS of SWEEP, which the plan ID has dealt with already."
  (push (org-agent-sweep-list-step-create :items items :plan id) (org-agent-sweep-list-behind sweep))
  (dolist (item items) (org-agent-sweep-item-set-edited item t))
  (setf (org-agent-sweep-list-notes sweep) nil
        (org-agent-sweep-list-ahead sweep) (seq-difference (org-agent-sweep-list-ahead sweep) items #'eq))
  (org-agent-sweep-list-forget-details sweep))

(defun org-agent-sweep-step-back (sweep)
  "Undo the last step in SWEEP, and show its first entry again."
  (let ((step (or (car (org-agent-sweep-list-behind sweep)) (user-error "This is the first entry"))))
    (org-agent-sweep-list-wait)
    (when-let* ((id (org-agent-sweep-list-step-plan step))
                ;; The user may have undone it with `org-agent-undo'.
                ((not (file-exists-p (org-agent-journal-path id 'undo))))
                (result (org-agent-undo-plan id))
                (count (length (plist-get result :summary))))
      (when (plist-get result :reason)
        (user-error "It cannot be undone: %s" (car (split-string (plist-get result :reason) "\n"))))
      (message "Undone: %s" (if (> count 3) (format "%d edits" count)
                              (string-join (plist-get result :summary) "; "))))
    (dolist (item (org-agent-sweep-list-step-items step))
      (org-agent-sweep-item-set-edited item nil))
    (cl-callf2 append (org-agent-sweep-list-step-items step) (org-agent-sweep-list-ahead sweep))
    (cl-callf2 remq step (org-agent-sweep-list-behind sweep))
    (setf (org-agent-sweep-list-notes sweep) nil)
    (org-agent-sweep-list-prefetch sweep)
    (org-agent-sweep-list-changed)))

(provide 'org-agent-sweep-step)
;;; org-agent-sweep-step.el ends here
